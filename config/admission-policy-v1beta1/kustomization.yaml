# The same policy, for clusters that serve it only as v1beta1. See docs/registration.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../admission-policy
patches:
- target: {name: nrr-daemonset-tolerations}
  patch: |-
    - op: replace
      path: /apiVersion
      value: admissionregistration.k8s.io/v1beta1
