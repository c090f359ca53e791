# The shape of a release made by a chart with its CRD in crds/, which the test fills,
# and its rules as templates.
apiVersion: v2
name: node-readiness-controller
version: 0.0.1
