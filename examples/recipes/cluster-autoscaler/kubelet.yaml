# Merge this into the kubelet's configuration in the node group's template. List only the taints of
# rules that you enforce on these nodes, because nothing removes any other.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
registerWithTaints:
# For ../ebs-csi/rule.yaml, which is bootstrap-only. Tell the autoscaler with values.yaml.
- {key: readiness.k8s.io/ebs-csi, effect: NoSchedule}
# For ../cilium/cluster-autoscaler.yaml. The autoscaler knows this prefix.
- {key: startup-taint.cluster-autoscaler.kubernetes.io/cilium, effect: NoSchedule}
