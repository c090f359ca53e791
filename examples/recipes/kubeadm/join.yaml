# Registers a worker with the taint of ../cilium/rule.yaml. End that rule's dry run first.
#   kubeadm join --config join.yaml
# On a control-plane node this list replaces kubeadm's default, so add
# node-role.kubernetes.io/control-plane there.
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
nodeRegistration:
  taints:
  - {key: readiness.k8s.io/cilium, effect: NoSchedule}
discovery:
  file: {kubeConfigPath: /etc/kubernetes/discovery.conf} # Or your bootstrapToken.
