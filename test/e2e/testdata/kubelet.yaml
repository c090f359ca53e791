apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
staticPodPath: /etc/kubernetes/manifests
authentication:
  x509: {clientCAFile: /etc/kubernetes/pki/ca.crt}
# A renewed Secret reaches the pods in seconds, instead of a minute.
syncFrequency: 3s
fileCheckFrequency: 2s
# The machine is not the node's own: leave its cgroups, swap, disk and DNS alone.
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
resolvConf: ""
