# All that the Helm chart takes from config/.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../../config/crd
- ../../../config/admission-policy
- ../../../config/overlays/full
components:
- ../../../config/components/monitoring
- ../../../config/components/taint-at-registration
- ../../../config/components/node-tests
- ../../../config/components/replace
