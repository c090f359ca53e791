# What kwok does in place of the kubelets. machines_test.go adds what happens inside the containers.
# Each patch names the version that it was made for. When its watch lags, kwok plays a stage again on an old
# version, which would make a Ready agent or node not Ready.

# A new node is not Ready at first.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: node-boot}
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
    - {key: .status.phase, operator: NotIn, values: [Running]}
  steps:
  - patch:
      subresource: status
      template: |
        metadata: {resourceVersion: {{ .metadata.resourceVersion | Quote }}}
        status:
          phase: Running
          capacity: {{ YAML .status.allocatable 2 }}
          nodeInfo: {bootID: {{ .metadata.uid | Quote }}}
          conditions:
          - {type: Ready, status: "False", reason: KubeletNotReady, lastHeartbeatTime: {{ Now | Quote }}}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: node-ready}
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
    - {key: '.status.conditions.[] | select(.type == "Ready") | .status', operator: In, values: ["False"]}
  delay: {durationMilliseconds: 1000}
  steps:
  - patch:
      subresource: status
      template: |
        metadata: {resourceVersion: {{ .metadata.resourceVersion | Quote }}}
        status:
          conditions:
          - {type: Ready, status: "True", reason: KubeletReady, lastHeartbeatTime: {{ Now | Quote }}}
---
# An agent starts, but is not Ready yet. Any other pod is Ready at once.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-start}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: DoesNotExist}
    - {key: .status.phase, operator: In, values: [Pending]}
  delay: {durationMilliseconds: 500}
  steps:
  - patch:
      subresource: status
      template: |
        metadata: {resourceVersion: {{ .metadata.resourceVersion | Quote }}}
        status:
          {{ $ready := true }}
          {{ range .metadata.ownerReferences }}{{ if eq .kind "DaemonSet" }}{{ $ready = false }}{{ end }}{{ end }}
          phase: Running
          startTime: {{ Now | Quote }}
          conditions:
          - {type: Ready, status: "{{ if $ready }}True{{ else }}False{{ end }}", lastTransitionTime: {{ Now | Quote }}}
          containerStatuses:
          {{ range .spec.containers }}
          - name: {{ .name | Quote }}
            image: {{ .image | Quote }}
            ready: {{ $ready }}
            restartCount: 0
            state: {running: {startedAt: {{ Now | Quote }}}}
          {{ end }}
---
# A pod ends as soon as it is deleted, unless it has the annotation.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata: {name: pod-stop}
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
    - {key: .metadata.deletionTimestamp, operator: Exists}
    - {key: '.metadata.annotations["example.com/slow-to-stop"]', operator: DoesNotExist}
  steps:
  - delete: true
