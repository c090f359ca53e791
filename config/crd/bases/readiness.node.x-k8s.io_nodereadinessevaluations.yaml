---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  labels:
    app.kubernetes.io/managed-by: node-readiness-controller
  name: nodereadinessevaluations.readiness.node.x-k8s.io
spec:
  group: readiness.node.x-k8s.io
  names:
    kind: NodeReadinessEvaluation
    listKind: NodeReadinessEvaluationList
    plural: nodereadinessevaluations
    shortNames:
    - nre
    singular: nodereadinessevaluation
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.nodeName
      name: Node
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NodeReadinessEvaluation is what the rules have found on one node.
          It has the Node's name, and is owned by it.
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
            description: The node that is evaluated.
            properties:
              nodeName:
                description: The node's name. Immutable.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: nodeName is immutable
                  rule: self == oldSelf
            required:
            - nodeName
            type: object
          status:
            description: What the controller last saw.
            properties:
              bootID:
                description: The node's last boot ID. It shows a reboot that no controller
                  has seen.
                type: string
              conditions:
                description: Evaluated and Available.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              history:
                description: The latest events of the node, oldest first.
                items:
                  description: HistoryEntry is an event of the node, kept for longer
                    than the API server keeps events.
                  properties:
                    message:
                      description: The event's message.
                      type: string
                    reason:
                      description: The event's reason, such as TaintAdded.
                      type: string
                    time:
                      description: When it happened.
                      format: date-time
                      type: string
                  required:
                  - message
                  - reason
                  - time
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-type: atomic
              holds:
                description: 'When each rule has held the node, and for what: the
                  holds that go on, and the last 50 that have ended.'
                items:
                  description: Hold is a time during which one rule held the node
                    for one cause.
                  properties:
                    cause:
                      description: What the node was held for.
                      properties:
                        kind:
                          description: Quarantine, Condition, Check, FailedTest, Test
                            (one that is due), ReleaseAfter or Unknown.
                          type: string
                        name:
                          description: The condition's type or the check's name.
                          type: string
                      required:
                      - kind
                      type: object
                    failure:
                      description: What was seen at first, if the node was quarantined,
                        or failed a condition or a check in service or overdue.
                      type: string
                    from:
                      description: When that began.
                      format: date-time
                      type: string
                    rule:
                      description: The rule's name.
                      type: string
                    to:
                      description: When it ended. Unset until then.
                      format: date-time
                      type: string
                  required:
                  - cause
                  - from
                  - rule
                  type: object
                maxItems: 150
                type: array
                x-kubernetes-list-type: atomic
              rules:
                description: The rules that select the node, but for those in dry
                  run or being deleted.
                items:
                  description: RuleEvaluation is what one rule has found on the node.
                  properties:
                    checks:
                      description: One result for each of the rule's checks.
                      items:
                        description: CheckResult is what one check has found.
                        properties:
                          name:
                            description: The check's name.
                            type: string
                          outcome:
                            description: Pass, Fail or Unknown.
                            type: string
                          reason:
                            description: What was seen.
                            type: string
                        required:
                        - name
                        - outcome
                        type: object
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: atomic
                    conditionPolicy:
                      description: The rule's conditionPolicy.
                      enum:
                      - allOf
                      - anyOf
                      type: string
                    firstEvaluatedAt:
                      description: When the rule with this UID first evaluated the
                        node.
                      format: date-time
                      type: string
                    lastEvaluatedAt:
                      description: When this entry last changed.
                      format: date-time
                      type: string
                    message:
                      description: The same, in words.
                      maxLength: 10240
                      type: string
                    readinessConditions:
                      description: One result for each of the rule's conditions.
                      items:
                        description: ConditionResult compares a node condition with
                          what the rule requires.
                        properties:
                          currentStatus:
                            description: The status on the node; Unknown if the node
                              does not report the condition.
                            type: string
                          defaultStatus:
                            description: The status that is assumed while the node
                              does not report the condition.
                            type: string
                          requiredStatus:
                            description: The status that the rule requires.
                            type: string
                          type:
                            description: The condition's type.
                            type: string
                        required:
                        - currentStatus
                        - requiredStatus
                        - type
                        type: object
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: atomic
                    reason:
                      description: NodeReady, TaintPendingRemoval or ConditionsNotSatisfied.
                      maxLength: 256
                      type: string
                    ruleName:
                      description: The rule's name.
                      type: string
                    ruleStatus:
                      description: Whether the node passes the rule.
                      enum:
                      - Satisfied
                      - Unsatisfied
                      type: string
                    ruleUID:
                      description: The rule's UID.
                      type: string
                    startup:
                      description: The node's last start-up. Unset if the rule first
                        met the node in service.
                      properties:
                        releasedAt:
                          description: When the node first passed the rule and was
                            let go. Unset until then.
                          format: date-time
                          type: string
                        requirements:
                          description: The rule's conditions and checks.
                          items:
                            description: StartupRequirement times one condition or
                              check.
                            properties:
                              firstPassedAt:
                                description: When it first passed since the start.
                                  Unset until then.
                                format: date-time
                                type: string
                              kind:
                                description: Condition or Check.
                                type: string
                              name:
                                description: The condition's type or the check's name.
                                type: string
                            required:
                            - kind
                            - name
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        startedAt:
                          description: When the node was created, or its reboot was
                            seen.
                          format: date-time
                          type: string
                        trigger:
                          description: Created or Rebooted.
                          type: string
                      required:
                      - startedAt
                      - trigger
                      type: object
                      x-kubernetes-map-type: atomic
                    taintAddedAt:
                      description: The same, but unset for a taint that the rule adopted.
                      format: date-time
                      type: string
                    taintEffect:
                      description: The effect of the rule's taint.
                      type: string
                    taintKey:
                      description: The key of the rule's taint.
                      type: string
                    taintObservedAt:
                      description: When this hold was first seen. Cleared when it
                        ends.
                      format: date-time
                      type: string
                    taintRemovedAt:
                      description: When the last hold ended. Cleared by the next.
                      format: date-time
                      type: string
                    taintStatus:
                      description: Whether the rule's taint is on the node.
                      enum:
                      - Present
                      - Absent
                      type: string
                  required:
                  - conditionPolicy
                  - lastEvaluatedAt
                  - ruleName
                  - ruleStatus
                  - ruleUID
                  - taintEffect
                  - taintKey
                  - taintStatus
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - ruleName
                x-kubernetes-list-type: map
              state:
                description: NotAvailable while the taint of a listed rule is on the
                  node.
                enum:
                - Available
                - NotAvailable
                type: string
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.nodeName
    - jsonPath: .status.state
    served: true
    storage: true
    subresources:
      status: {}
