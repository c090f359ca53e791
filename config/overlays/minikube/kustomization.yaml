# One replica on the control-plane node, with the CRD. The minikube addon is generated from this.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../crd
- ../../default
patches:
- target: {kind: Deployment, name: nrr-controller-manager}
  patch: |
    - {op: replace, path: /spec/replicas, value: 1}
    - {op: remove, path: /spec/template/spec/topologySpreadConstraints}
    - {op: add, path: /spec/template/spec/nodeSelector/node-role.kubernetes.io~1control-plane, value: ""}
    - op: add
      path: /spec/template/spec/tolerations/0
      value: {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
