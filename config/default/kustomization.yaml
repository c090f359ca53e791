# The controller without its CRD, so that deleting this deletes no rule. Apply ../crd first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../manager
- ../rbac
labels:
- pairs:
    app.kubernetes.io/name: nrrcontroller
