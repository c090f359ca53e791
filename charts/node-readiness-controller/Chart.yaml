apiVersion: v2
name: node-readiness-controller
description: Keeps a taint on each node until it is ready for workloads.
type: application
# With "-0" it also takes versions such as 1.30.2-eks-abc.
kubeVersion: ">=1.30.0-0"
# `make release` sets both versions.
version: 0.1.0
appVersion: v0.1.0
home: https://github.com/nodereadinesscontroller/node-readiness-controller
keywords: [node, readiness, taint]
