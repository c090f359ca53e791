# A reduced stand-in for Kubernetes SIGs' chart after v0.5, written for these tests: its names,
# ports and rights, with every part turned on. The test adds the rules' older CRD to crds/.
apiVersion: v2
name: node-readiness-controller
version: 0.0.2
