# The same policy, for clusters that serve it only as v1beta1. See docs/registration.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
components:
- ../taint-at-registration
patches:
- target:
    group: admissionregistration.k8s.io
    version: v1
    kind: MutatingAdmissionPolicy(Binding)?
    name: nrr-taint-at-registration
  patch: |-
    - op: replace
      path: /apiVersion
      value: admissionregistration.k8s.io/v1beta1
