# A cluster with the names of the shipped MachineHealthCheck. clusterapi_test.go plays its provider.
apiVersion: infrastructure.cluster.x-k8s.io/v1
kind: StandInCluster
metadata: {name: my-cluster}
status:
  initialization: {provisioned: true}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1
kind: StandInControlPlane
metadata: {name: my-cluster}
spec:
  controlPlaneEndpoint: {host: 192.0.2.10, port: 6443}
status:
  externalManagedControlPlane: true
  initialization: {controlPlaneInitialized: true}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1
kind: StandInMachineTemplate
metadata: {name: workers}
spec:
  template:
    spec: {}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: my-cluster}
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: StandInCluster, name: my-cluster}
  controlPlaneRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: StandInControlPlane, name: my-cluster}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: workers}
spec:
  clusterName: my-cluster
  replicas: 4
  selector:
    matchLabels: {cluster.x-k8s.io/deployment-name: workers}
  template:
    metadata:
      labels: {cluster.x-k8s.io/deployment-name: workers}
    spec:
      clusterName: my-cluster
      bootstrap: {dataSecretName: none}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: StandInMachineTemplate, name: workers}
