# Registers nodes with the taint of ../ebs-csi/rule.yaml. End that rule's dry run first.
# Merge this into the kubelet's configuration in the node group's template, and tell
# the autoscaler with values.yaml.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
registerWithTaints:
- {key: readiness.k8s.io/ebs-csi, effect: NoSchedule}
