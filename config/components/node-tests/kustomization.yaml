# Lets the manager run the pods of `test` checks, in the namespace node-tests and nowhere else. Those on nodes in
# service get the PriorityClass.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- namespace.yaml
- priorityclass.yaml
- role.yaml
