# Generated from config/ by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  labels:
    app.kubernetes.io/managed-by: node-readiness-controller
  name: nodereadinesstasks.readiness.node.x-k8s.io
spec:
  group: readiness.node.x-k8s.io
  names:
    kind: NodeReadinessTask
    listKind: NodeReadinessTaskList
    plural: nodereadinesstasks
    shortNames:
    - nrtask
    singular: nodereadinesstask
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.rule
      name: Rule
      type: string
    - jsonPath: .spec.action
      name: Action
      type: string
    - jsonPath: .spec.node
      name: Node
      type: string
    - jsonPath: .spec.partner
      name: Partner
      priority: 1
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.result
      name: Result
      type: string
    - jsonPath: .status.waitingFor
      name: Waiting for
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeReadinessTask is one run of a test on a node or a pair, one reboot or one replacement. The controller creates
          it, and keeps it for a while after it has ended, also if its node and its rule are gone.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: What is done, to which node, and for which rule.
            properties:
              action:
                description: What is done to the node.
                enum:
                - Test
                - Reboot
                - Replace
                type: string
              bootID:
                description: The node's boot ID.
                type: string
              check:
                description: The test check that is run, or for whose failure the
                  node is rebooted or replaced.
                type: string
              heldFor:
                description: What the node was held for. Set for a reboot and a replacement.
                properties:
                  kind:
                    description: Quarantine, Condition, Check, FailedTest, Test (one
                      that is due), ReleaseAfter or Unknown.
                    type: string
                  name:
                    description: The condition's type or the check's name.
                    type: string
                required:
                - kind
                type: object
              heldSince:
                description: Since when the rule had held the node.
                format: date-time
                type: string
              machineType:
                description: The node's label node.kubernetes.io/instance-type.
                type: string
              node:
                description: The node's name.
                type: string
              nodeLabels:
                additionalProperties:
                  type: string
                description: The node's labels, so that a selector still finds the
                  task when the node is gone.
                type: object
              nodeUID:
                description: The node's UID.
                type: string
              partner:
                description: The other node of a pair. It has rank 1.
                type: string
              rule:
                description: The rule's name.
                type: string
              ruleUID:
                description: The rule's UID.
                type: string
              step:
                description: Which of the steps of a repair this is, from 1.
                format: int32
                type: integer
              test:
                description: Set for the action Test.
                properties:
                  attempt:
                    description: Which attempt this is, from 1. A node that only serves
                      as a partner has none.
                    format: int32
                    type: integer
                  dueAt:
                    description: When the test became due on the node. All of its
                      attempts have the same time.
                    format: date-time
                    type: string
                  group:
                    description: The node's values of the labels in which its peers
                      agree with it, or in a pair its partner.
                    type: string
                  interruptions:
                    description: How many of those were interrupted. The third interruption
                      is a failed attempt.
                    format: int32
                    type: integer
                  namespace:
                    description: The namespace of the PodTemplate, and of the pod.
                      The pod has the task's name.
                    type: string
                  partner:
                    description: The partner's side of a pair.
                    properties:
                      attempt:
                        description: Which attempt this is, from 1. A node that only
                          serves as a partner has none.
                        format: int32
                        type: integer
                      bootID:
                        description: The partner's boot ID.
                        type: string
                      dueAt:
                        description: When the test became due on the node. All of
                          its attempts have the same time.
                        format: date-time
                        type: string
                      interruptions:
                        description: How many of those were interrupted. The third
                          interruption is a failed attempt.
                        format: int32
                        type: integer
                      machineType:
                        description: The partner's label node.kubernetes.io/instance-type.
                        type: string
                      nodeUID:
                        description: The partner's UID.
                        type: string
                      restarts:
                        description: How many tasks of this attempt have ended with
                          no result before.
                        format: int32
                        type: integer
                      setbacks:
                        description: How many in a row had an unknown result. Each
                          one lengthens the wait before the next.
                        format: int32
                        type: integer
                      untainted:
                        description: The node is not tainted for the run, so its pod
                          makes way for any work.
                        type: boolean
                    required:
                    - nodeUID
                    type: object
                  podSpec:
                    description: |-
                      A digest of the template's pod spec and of the test's measurements. A pass or a failure counts only under the
                      same one.
                    type: string
                  podTemplate:
                    description: The name of the PodTemplate.
                    type: string
                  restarts:
                    description: How many tasks of this attempt have ended with no
                      result before.
                    format: int32
                    type: integer
                  setbacks:
                    description: How many in a row had an unknown result. Each one
                      lengthens the wait before the next.
                    format: int32
                    type: integer
                  templateDigest:
                    description: A digest of the template's pod spec alone. Numbers
                      are compared only under the same one.
                    type: string
                  untainted:
                    description: The node is not tainted for the run, so its pod makes
                      way for any work.
                    type: boolean
                required:
                - namespace
                - podSpec
                - podTemplate
                type: object
            required:
            - action
            - node
            - nodeUID
            - rule
            - ruleUID
            type: object
          status:
            description: Why the task began, what it waits for, and how it ended.
            properties:
              cause:
                description: Why the task began.
                type: string
              finishedAt:
                description: When the task ended.
                format: date-time
                type: string
              measuredAt:
                description: Since when those numbers have waited for peers, if they
                  had to.
                format: date-time
                type: string
              measurements:
                description: The numbers that the test wrote, if it exited with 0.
                items:
                  description: Measured is one number that a test wrote.
                  properties:
                    deviation:
                      description: 'Their robust standard deviation: 1.4826 times
                        their median absolute deviation.'
                      type: string
                    median:
                      description: The median of those peers' numbers.
                      type: string
                    name:
                      description: What stood before the =.
                      type: string
                    peers:
                      description: How many peers the number was compared with.
                      format: int32
                      type: integer
                    rank:
                      description: In a pair, the rank that wrote it.
                      format: int32
                      type: integer
                    value:
                      description: The number.
                      type: string
                  required:
                  - name
                  - value
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              output:
                description: 'The last 4 KiB of what the test wrote: its termination
                  message, or after a failure the end of its log.'
                type: string
              phase:
                description: Where the task stands. A Canceled task has no result,
                  and counts against no node.
                enum:
                - Pending
                - Running
                - Succeeded
                - Failed
                - Canceled
                type: string
              reason:
                description: One word for waitingFor, or for the result.
                type: string
              result:
                description: How the task ended.
                type: string
              startedAt:
                description: When the test's pod was first seen running, or the request
                  was made.
                format: date-time
                type: string
              waitingFor:
                description: What keeps the task from going on, if anything does.
                type: string
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.rule
    - jsonPath: .spec.action
    - jsonPath: .spec.node
    - jsonPath: .spec.partner
    - jsonPath: .status.phase
    served: true
    storage: true
    subresources: {}
