---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.22.0
  labels:
    app.kubernetes.io/managed-by: node-readiness-controller
  name: nodereadinessrules.readiness.node.x-k8s.io
spec:
  group: readiness.node.x-k8s.io
  names:
    kind: NodeReadinessRule
    listKind: NodeReadinessRuleList
    plural: nodereadinessrules
    shortNames:
    - nrr
    singular: nodereadinessrule
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.enforcementMode
      name: Mode
      type: string
    - jsonPath: .spec.taint.key
      name: Taint
      type: string
    - jsonPath: .spec.taint.effect
      name: Effect
      type: string
    - jsonPath: .spec.dryRun
      name: DryRun
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.nodes.matched
      name: Matched
      type: integer
    - jsonPath: .status.nodes.held
      name: Held
      type: integer
    - jsonPath: .status.nodes.overdue
      name: Overdue
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeReadinessRule keeps a taint on each selected node until the node meets
          the rule's conditions and checks.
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
            description: Which nodes the rule selects, what they must pass, and the
              taint that holds them.
            properties:
              checks:
                description: What else must be true of the node, such as a Ready pod
                  of a DaemonSet. The controller reads this itself.
                items:
                  description: Check is one requirement that needs no node condition.
                    It has exactly one kind.
                  properties:
                    allocatable:
                      description: Passes when the node can allocate enough of a resource.
                      properties:
                        min:
                          allOf:
                          - pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          - pattern: ^(0*[1-9][0-9]*([.][0-9]+)?|0+[.]0*[1-9][0-9]*)([numkMGTPE]|[KMGTPE]i|e[0-9]{1,2})?$
                          anyOf:
                          - type: integer
                          - type: string
                          description: 'The minimum amount: a positive quantity, such
                            as 8, 500m or 16Gi. Defaults to 1.'
                          maxLength: 32
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: min must be a positive quantity, such as 8, 500m
                              or 16Gi
                            rule: type(self) in [string] || self > 0
                        resource:
                          description: The resource's name.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: resource must be the name of a resource, such
                              as nvidia.com/gpu
                            rule: self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                      required:
                      - resource
                      type: object
                    csiDriver:
                      description: Passes when the node's CSINode lists the driver.
                      properties:
                        name:
                          description: The driver's name.
                          maxLength: 253
                          type: string
                          x-kubernetes-validations:
                          - message: name must be a DNS name, such as ebs.csi.aws.com
                            rule: self.matches('(?i)^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                      required:
                      - name
                      type: object
                    daemonSet:
                      description: Passes when a pod of the DaemonSet on the node
                        is Ready and not terminating.
                      properties:
                        ifEligible:
                          description: Pass on nodes that the DaemonSet's node selector
                            or affinity excludes.
                          type: boolean
                        name:
                          description: The DaemonSet's name.
                          maxLength: 253
                          type: string
                          x-kubernetes-validations:
                          - message: name must be a DNS name, such as cilium
                            rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                        namespace:
                          description: The DaemonSet's namespace.
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: namespace must be the name of a namespace, such
                              as kube-system
                            rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                      required:
                      - name
                      - namespace
                      type: object
                    daemonSets:
                      description: Passes when every matching DaemonSet that should
                        run on the node has a Ready pod there.
                      properties:
                        namespaces:
                          description: The namespaces to look in. Defaults to all.
                          items:
                            maxLength: 63
                            type: string
                            x-kubernetes-validations:
                            - message: each of namespaces must be the name of a namespace,
                                such as kube-system
                              rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                          maxItems: 32
                          type: array
                          x-kubernetes-list-type: set
                          x-kubernetes-validations:
                          - message: 'namespaces must not be empty: name one, or remove
                              the field to look in all'
                            rule: size(self) > 0
                        selector:
                          description: The labels of the DaemonSets themselves, not
                            of their pods.
                          properties:
                            matchExpressions:
                              description: Requirements that must all be met.
                              items:
                                description: LabelSelectorRequirement relates a label
                                  to a set of values.
                                properties:
                                  key:
                                    description: The label's key.
                                    maxLength: 317
                                    type: string
                                  operator:
                                    description: How the label relates to the values.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: The values, for In and NotIn.
                                    items:
                                      maxLength: 63
                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                      type: string
                                    maxItems: 256
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              maxItems: 32
                              type: array
                              x-kubernetes-list-type: atomic
                              x-kubernetes-validations:
                              - message: operators In and NotIn need at least one
                                  entry in values
                                optionalOldSelf: true
                                rule: oldSelf == optional.of(self) || (self.all(e,
                                  !(e.operator in ['In', 'NotIn']) || (has(e.values)
                                  && size(e.values) > 0)))
                              - message: 'operators Exists and DoesNotExist take no
                                  values: remove them'
                                optionalOldSelf: true
                                rule: oldSelf == optional.of(self) || (self.all(e,
                                  !(e.operator in ['Exists', 'DoesNotExist']) || !has(e.values)
                                  || size(e.values) == 0))
                              - message: each key must be a valid label key, such
                                  as pool or example.com/pool
                                optionalOldSelf: true
                                rule: oldSelf == optional.of(self) || (self.all(e,
                                  e.key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                                  && !e.key.matches('^[^/]{254,}/')))
                            matchLabels:
                              additionalProperties:
                                description: LabelValue is the value of a label or
                                  a taint.
                                maxLength: 63
                                type: string
                                x-kubernetes-validations:
                                - message: 'must be a valid label value: at most 63
                                    letters, digits, ''-'', ''_'' or ''.'', starting
                                    and ending with a letter or digit'
                                  optionalOldSelf: true
                                  rule: oldSelf == optional.of(self) || (self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'))
                              description: Labels that must all be present, with these
                                values.
                              maxProperties: 64
                              type: object
                              x-kubernetes-validations:
                              - message: each key of matchLabels must be a valid label
                                  key, such as pool or example.com/pool
                                optionalOldSelf: true
                                rule: oldSelf == optional.of(self) || (self.all(k,
                                  k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                                  && !k.matches('^[^/]{254,}/')))
                          type: object
                          x-kubernetes-map-type: atomic
                          x-kubernetes-validations:
                          - message: 'selector must not be empty: add matchLabels
                              or matchExpressions'
                            rule: (has(self.matchLabels) && size(self.matchLabels)
                              > 0) || (has(self.matchExpressions) && size(self.matchExpressions)
                              > 0)
                      required:
                      - selector
                      type: object
                    expression:
                      description: Passes when this CEL expression over `node` is
                        true.
                      maxLength: 4096
                      minLength: 1
                      type: string
                    messageExpression:
                      description: A CEL expression over `node` that gives the reason
                        shown when `expression` is false.
                      maxLength: 4096
                      minLength: 1
                      type: string
                    name:
                      description: The name of the check in status, events and metrics.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: name must be at most 63 letters, digits, '-', '_'
                          or '.', starting and ending with a letter or digit
                        rule: self.matches('^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                    pods:
                      description: Passes when a matching pod on the node is Ready
                        and not terminating.
                      properties:
                        namespace:
                          description: The pods' namespace.
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: namespace must be the name of a namespace, such
                              as kube-system
                            rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                        selector:
                          description: The pods' labels.
                          properties:
                            matchExpressions:
                              description: Requirements that must all be met.
                              items:
                                description: LabelSelectorRequirement relates a label
                                  to a set of values.
                                properties:
                                  key:
                                    description: The label's key.
                                    maxLength: 317
                                    type: string
                                  operator:
                                    description: How the label relates to the values.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: The values, for In and NotIn.
                                    items:
                                      maxLength: 63
                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                      type: string
                                    maxItems: 256
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              maxItems: 32
                              type: array
                              x-kubernetes-list-type: atomic
                              x-kubernetes-validations:
                              - message: operators In and NotIn need at least one
                                  entry in values
                                optionalOldSelf: true
                                rule: oldSelf == optional.of(self) || (self.all(e,
                                  !(e.operator in ['In', 'NotIn']) || (has(e.values)
                                  && size(e.values) > 0)))
                              - message: 'operators Exists and DoesNotExist take no
                                  values: remove them'
                                optionalOldSelf: true
                                rule: oldSelf == optional.of(self) || (self.all(e,
                                  !(e.operator in ['Exists', 'DoesNotExist']) || !has(e.values)
                                  || size(e.values) == 0))
                              - message: each key must be a valid label key, such
                                  as pool or example.com/pool
                                optionalOldSelf: true
                                rule: oldSelf == optional.of(self) || (self.all(e,
                                  e.key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                                  && !e.key.matches('^[^/]{254,}/')))
                            matchLabels:
                              additionalProperties:
                                description: LabelValue is the value of a label or
                                  a taint.
                                maxLength: 63
                                type: string
                                x-kubernetes-validations:
                                - message: 'must be a valid label value: at most 63
                                    letters, digits, ''-'', ''_'' or ''.'', starting
                                    and ending with a letter or digit'
                                  optionalOldSelf: true
                                  rule: oldSelf == optional.of(self) || (self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'))
                              description: Labels that must all be present, with these
                                values.
                              maxProperties: 64
                              type: object
                              x-kubernetes-validations:
                              - message: each key of matchLabels must be a valid label
                                  key, such as pool or example.com/pool
                                optionalOldSelf: true
                                rule: oldSelf == optional.of(self) || (self.all(k,
                                  k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                                  && !k.matches('^[^/]{254,}/')))
                          type: object
                          x-kubernetes-map-type: atomic
                          x-kubernetes-validations:
                          - message: 'selector must not be empty: add matchLabels
                              or matchExpressions'
                            rule: (has(self.matchLabels) && size(self.matchLabels)
                              > 0) || (has(self.matchExpressions) && size(self.matchExpressions)
                              > 0)
                      required:
                      - namespace
                      - selector
                      type: object
                    resourceSlice:
                      description: Passes when a DRA driver publishes enough devices
                        for the node.
                      properties:
                        driver:
                          description: The driver's name.
                          maxLength: 253
                          type: string
                          x-kubernetes-validations:
                          - message: driver must be a DNS name, such as gpu.nvidia.com
                            rule: self.matches('(?i)^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                        minDevices:
                          description: The minimum number of devices. Defaults to
                            1.
                          format: int32
                          maximum: 2147483647
                          minimum: 1
                          type: integer
                      required:
                      - driver
                      type: object
                    test:
                      description: Runs a pod on a new node, or after a recheck, and
                        passes when the pod succeeds.
                      properties:
                        maxConcurrent:
                          description: |-
                            The maximum number of this test's runs at the same time. Defaults to 50.
                            The node that has been held longest goes first.
                          format: int32
                          maximum: 2147483647
                          minimum: 1
                          type: integer
                        measurements:
                          description: Limits for the numbers that the test writes
                            to its termination log, as lines such as tflops=612.5.
                          items:
                            description: Measurement has the limits for one number
                              of a test.
                            properties:
                              max:
                                description: The attempt fails if the number is above
                                  this. Quote it in YAML.
                                maxLength: 32
                                type: string
                                x-kubernetes-validations:
                                - message: must be a number in quotes, with a decimal
                                    point and no unit, such as "612.5"
                                  rule: self.matches('^-?[0-9]+([.][0-9]+)?([eE][-+]?[0-9]{1,2})?$')
                              maxAbovePeers:
                                description: The same, for a number above the median.
                                maxLength: 16
                                type: string
                                x-kubernetes-validations:
                                - message: must be a percentage, such as 10% or 2.5%
                                  rule: self.matches('^[0-9]{1,4}([.][0-9]+)?%$')
                              maxBelowPeers:
                                description: |-
                                  The attempt fails if the number is this far below the median of its peers, and also further than three of their
                                  robust standard deviations.
                                maxLength: 16
                                type: string
                                x-kubernetes-validations:
                                - message: must be a percentage, such as 10% or 2.5%
                                  rule: self.matches('^[0-9]{1,4}([.][0-9]+)?%$')
                              min:
                                description: The attempt fails if the number is below
                                  this. Quote it in YAML.
                                maxLength: 32
                                type: string
                                x-kubernetes-validations:
                                - message: must be a number in quotes, with a decimal
                                    point and no unit, such as "612.5"
                                  rule: self.matches('^-?[0-9]+([.][0-9]+)?([eE][-+]?[0-9]{1,2})?$')
                              name:
                                description: What stands before the = in the test's
                                  line.
                                maxLength: 63
                                type: string
                                x-kubernetes-validations:
                                - message: name must be letters, digits, '-', '_'
                                    or '.', starting with a letter
                                  rule: self.matches('^[A-Za-z][-A-Za-z0-9_.]*$')
                            required:
                            - name
                            type: object
                            x-kubernetes-validations:
                            - message: 'a measurement needs a limit: add min, max,
                                maxBelowPeers or maxAbovePeers'
                              rule: has(self.min) || has(self.max) || has(self.maxBelowPeers)
                                || has(self.maxAbovePeers)
                            - message: min must not be above max
                              rule: '!has(self.min) || !has(self.max) || double(self.min)
                                <= double(self.max)'
                          maxItems: 16
                          type: array
                          x-kubernetes-list-map-keys:
                          - name
                          x-kubernetes-list-type: map
                        namespace:
                          description: The namespace of the PodTemplate and of the
                            test pod. The controller needs a Role there.
                          maxLength: 63
                          type: string
                          x-kubernetes-validations:
                          - message: namespace must be the name of a namespace, such
                              as node-tests
                            rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')
                        pair:
                          description: Run the test on two nodes at once, as for a
                            test of their link.
                          properties:
                            ifAlone:
                              description: |-
                                What becomes of a node that finds no partner within the timeout, and has never failed. With Wait, the default,
                                it stays held. With Skip it is released, as untested.
                              enum:
                              - Wait
                              - Skip
                              type: string
                            sameLabels:
                              description: The labels in which both nodes must agree,
                                such as topology.kubernetes.io/zone.
                              items:
                                maxLength: 317
                                pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                type: string
                              maxItems: 8
                              type: array
                          type: object
                        peerLabels:
                          description: The labels in which a node's peers agree with
                            it. Defaults to node.kubernetes.io/instance-type.
                          items:
                            maxLength: 317
                            pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            type: string
                          maxItems: 8
                          type: array
                        podTemplate:
                          description: The name of the PodTemplate to run.
                          maxLength: 253
                          type: string
                          x-kubernetes-validations:
                          - message: podTemplate must be the name of a PodTemplate,
                              such as gpu-burn
                            rule: self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')
                        retest:
                          description: When a node in service is tested again. Only
                            for continuous rules.
                          properties:
                            every:
                              description: |-
                                Test a node that has no pass, or whose last one is nearly this old, as soon as it is idle. The node is not
                                tainted for that, and the test makes way for any work.
                              maxLength: 32
                              type: string
                              x-kubernetes-validations:
                              - message: retest.every must be a positive duration,
                                  such as 30s, 5m or 1h30m
                                rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                                  && duration(self) > duration('0s')
                            onLabelChange:
                              description: Hold and test a node when one of these
                                labels takes a new value.
                              items:
                                maxLength: 317
                                pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                type: string
                              maxItems: 8
                              type: array
                            onRecovery:
                              description: Test a node that another requirement has
                                held, before it returns to service.
                              type: boolean
                          type: object
                        retries:
                          description: |-
                            How many times to retry a failed test. Defaults to 1, so that one flake condemns no node.
                            A test in pairs does not use it.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        timeout:
                          description: How long an attempt's containers may run. Time
                            spent pulling an image does not count. Defaults to 10m.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: timeout must be a positive duration, such as
                              30s, 5m or 1h30m
                            rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                              && duration(self) > duration('0s')
                        waitFor:
                          description: |-
                            When the node is idle enough for the test: with no work on it (EmptyNode, the default), with no work that
                            uses a device (FreeDevices), or always (Nothing).
                          enum:
                          - EmptyNode
                          - FreeDevices
                          - Nothing
                          type: string
                      required:
                      - namespace
                      - podTemplate
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .measurements
                        message: 'the number of a pair belongs to two nodes, so it
                          cannot be compared with peers: use min and max'
                        rule: '!has(self.pair) || !has(self.measurements) || !self.measurements.exists(m,
                          has(m.maxBelowPeers) || has(m.maxAbovePeers))'
                      - fieldPath: .retest
                        message: 'retest.every cannot be used with pair: remove one
                          of them'
                        rule: '!has(self.pair) || !has(self.retest) || !has(self.retest.every)'
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: 'a check needs exactly one of daemonSet, daemonSets,
                      pods, csiDriver, allocatable, resourceSlice, expression and
                      test: use one check for each'
                    rule: '[has(self.daemonSet), has(self.daemonSets), has(self.pods),
                      has(self.csiDriver), has(self.allocatable), has(self.resourceSlice),
                      has(self.expression), has(self.test)].exists_one(set, set)'
                  - fieldPath: .messageExpression
                    message: 'messageExpression gives the reason of an expression
                      check: add expression, or remove messageExpression'
                    rule: '!has(self.messageExpression) || has(self.expression)'
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              conditionPolicy:
                default: allOf
                description: Whether all conditions must be met, or any one. Checks
                  must always all pass.
                enum:
                - allOf
                - anyOf
                type: string
              conditions:
                description: The Node conditions that a node must meet.
                items:
                  description: ConditionRequirement is a node condition and the status
                    it must have.
                  properties:
                    defaultStatus:
                      description: |-
                        The status to assume while the node does not report the condition. Defaults to Unknown.
                        Only for continuous rules.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    maxHeartbeatAge:
                      description: The condition fails if its lastHeartbeatTime is
                        older than this, whatever its status is.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: maxHeartbeatAge must be a positive duration, such
                          as 30s, 5m or 1h30m
                        rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                          && duration(self) > duration('0s')
                    requiredStatus:
                      description: The status that meets the requirement. Quote it
                        in YAML.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The type of the node condition.
                      maxLength: 316
                      minLength: 1
                      type: string
                  required:
                  - requiredStatus
                  - type
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deadline:
                description: What happens to a node that is held too long.
                properties:
                  action:
                    default: Report
                    description: |-
                      Report labels the overdue node and keeps it held. Release removes the taint. Replace does
                      what Report does, and also asks to replace a node that has never passed.
                    enum:
                    - Report
                    - Release
                    - Replace
                    type: string
                  after:
                    description: How long a node may be held before it is overdue.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: deadline.after must be a positive duration, such as
                        30s, 5m or 1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                        && duration(self) > duration('0s')
                  maxReplacements:
                    description: |-
                      With Replace, how many replacements the rule may ask for. Defaults to 3. One comes back when a
                      new node of the same machine type passes, or after 24 hours.
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: 'deadline.maxReplacements must be at least 1: to replace
                        no node, use action Report'
                      rule: self >= 1
                required:
                - after
                type: object
              dryRun:
                default: false
                description: Hold no node, and report what would happen in status.dryRunResults.
                type: boolean
              enforcementMode:
                description: |-
                  Whether a node is held whenever it fails (continuous), or only until it
                  first passes (bootstrap-only). Immutable.
                enum:
                - bootstrap-only
                - continuous
                type: string
                x-kubernetes-validations:
                - message: 'enforcementMode is immutable: create a new rule, then
                    delete this one'
                  rule: self == oldSelf
              holdAfter:
                description: |-
                  How long a node in service must keep failing before it is tainted.
                  Joining nodes are tainted at once. Without it, a node gets a minute when its ResourceSlices
                  vanish, and under NoExecute when an agent's pod is being replaced.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: holdAfter must be a positive duration, such as 30s, 5m
                    or 1h30m
                  rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                    && duration(self) > duration('0s')
              maxHeld:
                anyOf:
                - type: integer
                - type: string
                description: |-
                  The maximum number of nodes in service that the rule taints: a count, or a percentage of the
                  selected nodes in service, rounded up. It does not apply to joining nodes. Without it, the
                  limit is 10% for NoExecute, a quarantine, a test, a daemonSets check, and a rule that no node has met.
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: maxHeld must be a positive count without quotes, such as
                    5, or a percentage from 1% to 100%
                  rule: 'type(self) == int ? self >= 1 && self <= 2147483647 : self.matches(''^([1-9][0-9]?|100)%$'')'
              nodeSelector:
                description: The nodes that the rule applies to.
                properties:
                  matchExpressions:
                    description: Requirements that must all be met.
                    items:
                      description: LabelSelectorRequirement relates a label to a set
                        of values.
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          type: string
                        operator:
                          description: How the label relates to the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: The values, for In and NotIn.
                          items:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 256
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: operators In and NotIn need at least one entry in values
                      optionalOldSelf: true
                      rule: oldSelf == optional.of(self) || (self.all(e, !(e.operator
                        in ['In', 'NotIn']) || (has(e.values) && size(e.values) >
                        0)))
                    - message: 'operators Exists and DoesNotExist take no values:
                        remove them'
                      optionalOldSelf: true
                      rule: oldSelf == optional.of(self) || (self.all(e, !(e.operator
                        in ['Exists', 'DoesNotExist']) || !has(e.values) || size(e.values)
                        == 0))
                    - message: each key must be a valid label key, such as pool or
                        example.com/pool
                      optionalOldSelf: true
                      rule: oldSelf == optional.of(self) || (self.all(e, e.key.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                        && !e.key.matches('^[^/]{254,}/')))
                  matchLabels:
                    additionalProperties:
                      description: LabelValue is the value of a label or a taint.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: 'must be a valid label value: at most 63 letters,
                          digits, ''-'', ''_'' or ''.'', starting and ending with
                          a letter or digit'
                        optionalOldSelf: true
                        rule: oldSelf == optional.of(self) || (self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'))
                    description: Labels that must all be present, with these values.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: each key of matchLabels must be a valid label key,
                        such as pool or example.com/pool
                      optionalOldSelf: true
                      rule: oldSelf == optional.of(self) || (self.all(k, k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')
                        && !k.matches('^[^/]{254,}/')))
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: 'nodeSelector must not be empty: add matchLabels or matchExpressions
                    (for every node, key kubernetes.io/hostname with operator Exists)'
                  optionalOldSelf: true
                  rule: oldSelf == optional.of(self) || ((has(self.matchLabels) &&
                    size(self.matchLabels) > 0) || (has(self.matchExpressions) &&
                    size(self.matchExpressions) > 0))
                - fieldPath: .matchExpressions
                  message: 'each of the values must be a valid label value: at most
                    63 letters, digits, ''-'', ''_'' or ''.'', starting and ending
                    with a letter or digit'
                  optionalOldSelf: true
                  rule: oldSelf == optional.of(self) || (!has(self.matchExpressions)
                    || self.matchExpressions.all(e, !has(e.values) || e.values.all(v,
                    v.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'))))
              quarantine:
                description: Keep holding a node in service that fails too often,
                  until a recheck. Only for continuous rules.
                properties:
                  failures:
                    description: How many times a node must go from passing to failing.
                      With 1, its first failure puts it in quarantine.
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: quarantine.failures must be a count from 1 to 100,
                        such as 3
                      rule: self >= 1 && self <= 100
                  within:
                    description: The period in which those failures are counted. Required
                      unless failures is 1.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: quarantine.within must be a positive duration, such
                        as 30s, 5m or 1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                        && duration(self) > duration('0s')
                required:
                - failures
                type: object
                x-kubernetes-validations:
                - fieldPath: .within
                  message: 'quarantine.within is required with more than one failure:
                    add a duration, such as 1h'
                  rule: self.failures <= 1 || has(self.within)
              rearmOnReboot:
                description: Hold a node again after it reboots, until it passes.
                  The node is treated as joining.
                type: boolean
              releaseAfter:
                description: How long a held node must keep passing before it is released.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: releaseAfter must be a positive duration, such as 30s,
                    5m or 1h30m
                  rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                    && duration(self) > duration('0s')
              repair:
                description: Have a held node that keeps failing rebooted or replaced.
                  Only for continuous rules.
                properties:
                  after:
                    description: How long a node must have failed before its first
                      step. Defaults to 10m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: repair.after must be a positive duration, such as 30s,
                        5m or 1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                        && duration(self) > duration('0s')
                  maxConcurrent:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      How many nodes may be in repair at once: a count, or a percentage of the rule's nodes in service, rounded up.
                      Defaults to 1.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: repair.maxConcurrent must be a positive count without
                        quotes, such as 5, or a percentage from 1% to 100%
                      rule: 'type(self) == int ? self >= 1 && self <= 2147483647 :
                        self.matches(''^([1-9][0-9]?|100)%$'')'
                  maxReplacements:
                    description: |-
                      How many replacements the rule may ask for. Defaults to 3. One comes back when a new node of the same machine
                      type passes, or after 24 hours.
                    format: int32
                    type: integer
                    x-kubernetes-validations:
                    - message: 'repair.maxReplacements must be at least 1: to replace
                        no node, leave Replace out of steps'
                      rule: self >= 1
                  steps:
                    description: What is tried, one step at a time, until the node
                      passes.
                    items:
                      description: RepairStep is one thing to try.
                      enum:
                      - Reboot
                      - Replace
                      maxLength: 16
                      type: string
                    maxItems: 4
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: Replace must be the last step, as in [Reboot, Replace]
                      rule: '!(''Replace'' in self) || self.indexOf(''Replace'') ==
                        size(self) - 1'
                  timeout:
                    description: The time for a reboot to happen, and after any reboot
                      the node's time to pass. Defaults to 30m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: repair.timeout must be a positive duration, such as
                        30s, 5m or 1h30m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$')
                        && duration(self) > duration('0s')
                  waitFor:
                    description: |-
                      When the node is idle enough for a step: with no work on it (EmptyNode, the default), with no work that uses
                      a device (FreeDevices), or always (Nothing), for a remediator that drains.
                    enum:
                    - EmptyNode
                    - FreeDevices
                    - Nothing
                    type: string
                required:
                - steps
                type: object
              taint:
                description: The taint that holds a node. Immutable.
                properties:
                  effect:
                    description: What the taint does to pods that do not tolerate
                      it.
                    enum:
                    - NoSchedule
                    - PreferNoSchedule
                    - NoExecute
                    type: string
                  key:
                    description: |-
                      A name under readiness.k8s.io/, startup-taint.cluster-autoscaler.kubernetes.io/
                      or status-taint.cluster-autoscaler.kubernetes.io/.
                    maxLength: 317
                    type: string
                    x-kubernetes-validations:
                    - message: taint.key must start with readiness.k8s.io/, startup-taint.cluster-autoscaler.kubernetes.io/
                        or status-taint.cluster-autoscaler.kubernetes.io/
                      optionalOldSelf: true
                      rule: oldSelf == optional.of(self) || (self.startsWith('readiness.k8s.io/')
                        || self.startsWith('startup-taint.cluster-autoscaler.kubernetes.io/')
                        || self.startsWith('status-taint.cluster-autoscaler.kubernetes.io/'))
                    - message: taint.key must have one slash, followed by a name of
                        at most 63 letters, digits, '-', '_' or '.', starting and
                        ending with a letter or digit
                      optionalOldSelf: true
                      rule: oldSelf == optional.of(self) || (!self.contains('/') ||
                        self.matches('^[^/]*/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                  timeAdded:
                    description: Ignored. It is accepted for compatibility.
                    format: date-time
                    type: string
                  value:
                    description: The value of a taint that the rule adds. A taint
                      that is already on the node keeps its value.
                    maxLength: 63
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be a valid label value: at most 63 letters, digits,
                        ''-'', ''_'' or ''.'', starting and ending with a letter or
                        digit'
                      optionalOldSelf: true
                      rule: oldSelf == optional.of(self) || (self.matches('^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'))
                required:
                - effect
                - key
                type: object
                x-kubernetes-validations:
                - message: 'taint is immutable: create a new rule, then delete this
                    one'
                  rule: 'self.key == oldSelf.key && self.effect == oldSelf.effect
                    && (has(self.value) ? self.value : "") == (has(oldSelf.value)
                    ? oldSelf.value : "")'
            required:
            - enforcementMode
            - nodeSelector
            - taint
            type: object
            x-kubernetes-validations:
            - fieldPath: .conditions
              message: add at least one entry to conditions or checks
              optionalOldSelf: true
              rule: (has(self.conditions) && size(self.conditions) > 0) || (has(self.checks)
                && size(self.checks) > 0) || (oldSelf.hasValue() && size(oldSelf.value().?conditions.orValue([]))
                + size(oldSelf.value().?checks.orValue([])) == 0)
            - fieldPath: .conditionPolicy
              message: 'conditionPolicy anyOf cannot be used with bootstrap-only:
                use allOf, or enforcementMode continuous'
              optionalOldSelf: true
              rule: '!(self.enforcementMode == ''bootstrap-only'' && has(self.conditionPolicy)
                && self.conditionPolicy == ''anyOf'') || (oldSelf.hasValue() && oldSelf.value().enforcementMode
                == ''bootstrap-only'' && has(oldSelf.value().conditionPolicy) && oldSelf.value().conditionPolicy
                == ''anyOf'')'
            - fieldPath: .conditions
              message: 'defaultStatus cannot be used with bootstrap-only: remove it,
                or use enforcementMode continuous'
              optionalOldSelf: true
              rule: '!(self.enforcementMode == ''bootstrap-only'' && has(self.conditions)
                && self.conditions.exists(c, has(c.defaultStatus))) || (oldSelf.hasValue()
                && oldSelf.value().enforcementMode == ''bootstrap-only'' && has(oldSelf.value().conditions)
                && oldSelf.value().conditions.exists(c, has(c.defaultStatus)))'
            - fieldPath: .quarantine
              message: 'quarantine needs enforcementMode continuous: remove it from
                a bootstrap-only rule'
              rule: '!has(self.quarantine) || self.enforcementMode == ''continuous'''
            - fieldPath: .deadline.action
              message: 'deadline.action Replace cannot be used with a PreferNoSchedule
                taint, which does not block pods: use action Report, or a rule with
                effect NoSchedule'
              rule: self.?deadline.?action.orValue('Report') != 'Replace' || self.taint.effect
                != 'PreferNoSchedule'
            - fieldPath: .checks
              message: 'a test needs a taint that blocks pods: use the effect NoSchedule,
                not PreferNoSchedule'
              rule: self.taint.effect != 'PreferNoSchedule' || !has(self.checks) ||
                !self.checks.exists(c, has(c.test))
            - fieldPath: .checks
              message: 'retest needs enforcementMode continuous: remove it from a
                bootstrap-only rule'
              rule: self.enforcementMode == 'continuous' || !has(self.checks) || !self.checks.exists(c,
                has(c.test) && has(c.test.retest))
            - fieldPath: .repair
              message: 'repair needs enforcementMode continuous: for new nodes alone,
                use deadline.action Replace'
              rule: '!has(self.repair) || self.enforcementMode == ''continuous'''
            - fieldPath: .repair
              message: 'a rule has repair or deadline.action Replace, not both: repair
                covers new nodes too'
              rule: '!has(self.repair) || self.?deadline.?action.orValue(''Report'')
                != ''Replace'''
            - fieldPath: .repair
              message: 'repair needs a taint that blocks pods: use the effect NoSchedule,
                not PreferNoSchedule'
              rule: '!has(self.repair) || self.taint.effect != ''PreferNoSchedule'''
          status:
            default:
              observedGeneration: 0
            description: |-
              What the controller last saw. A new rule starts at observedGeneration 0,
              so that GitOps tools wait for the controller.
            properties:
              appliedNodes:
                description: The nodes that the rule is enforced on.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: |-
                  Ready, Conflict, Limited, Bypassed and, where they apply, ReplacementPaused and RepairPaused. Ready means
                  that the rule is enforced, not that all nodes pass.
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
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              dryRunResults:
                description: What the rule would do without dryRun. Set only in a
                  dry run.
                properties:
                  affectedNodes:
                    description: Nodes that the rule selects.
                    format: int32
                    type: integer
                  riskyOperations:
                    description: Selected nodes that do not report one of the conditions.
                    format: int32
                    type: integer
                  summary:
                    description: The same, in words.
                    type: string
                  taintsToAdd:
                    description: Nodes that would gain the taint.
                    format: int32
                    type: integer
                  taintsToRemove:
                    description: Nodes that would lose the taint.
                    format: int32
                    type: integer
                type: object
              failedNodes:
                description: The nodes that the controller could not update.
                items:
                  description: NodeFailure is a node that the controller could not
                    update.
                  properties:
                    lastEvaluationTime:
                      description: When this entry last changed.
                      format: date-time
                      type: string
                    message:
                      description: The error.
                      type: string
                    nodeName:
                      description: The node's name.
                      type: string
                    reason:
                      description: AddTaintError, RemoveTaintError or EvaluationError.
                      type: string
                  required:
                  - lastEvaluationTime
                  - nodeName
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              nodeEvaluations:
                description: What the rule found on each selected node; failed and
                  held nodes first.
                items:
                  description: NodeEvaluation is what a rule found on one node.
                  properties:
                    conditionResults:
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
                      type: array
                      x-kubernetes-list-type: atomic
                    lastEvaluationTime:
                      description: When this entry last changed.
                      format: date-time
                      type: string
                    nodeName:
                      description: The node's name.
                      type: string
                    taintStatus:
                      description: Whether the rule's taint is on the node.
                      enum:
                      - Present
                      - Absent
                      type: string
                    unmet:
                      description: The conditions and checks that keep the node from
                        passing.
                      items:
                        description: Unmet is a condition or check that does not pass.
                        properties:
                          kind:
                            description: Condition, Check or Quarantine.
                            type: string
                          name:
                            description: The condition's type or the check's name.
                            type: string
                          reason:
                            description: What was seen.
                            type: string
                        required:
                        - kind
                        - name
                        - reason
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - conditionResults
                  - lastEvaluationTime
                  - nodeName
                  - taintStatus
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              nodes:
                description: Counts of all the rule's nodes, including those that
                  the lists omit.
                properties:
                  failed:
                    description: Nodes that the controller could not update.
                    format: int32
                    type: integer
                  held:
                    description: Selected nodes that the rule holds.
                    format: int32
                    type: integer
                  matched:
                    description: Nodes that the rule selects.
                    format: int32
                    type: integer
                  overdue:
                    description: Nodes that were held past the deadline and have not
                      passed since.
                    format: int32
                    type: integer
                  quarantined:
                    description: Selected nodes that are in quarantine, held or not.
                    format: int32
                    type: integer
                  released:
                    description: Selected nodes that the rule does not hold, including
                      those that are failing but not tainted.
                    format: int32
                    type: integer
                required:
                - failed
                - held
                - matched
                - overdue
                - released
                type: object
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              omittedNodes:
                description: How many nodes the lists omit.
                format: int32
                type: integer
              provenRequirements:
                default: ""
                description: |-
                  A digest of the last requirements that a node has met. Until one has met the present ones, they may be
                  mistyped, so the default limit applies.
                type: string
              replacements:
                description: How many of its maxReplacements the rule has used. It
                  is stored only here.
                properties:
                  charges:
                    description: One entry for each of those, oldest first.
                    items:
                      description: ReplacementCharge is one replacement that is used.
                      properties:
                        at:
                          description: When it was asked for. It comes back 24 hours
                            later, at the latest.
                          format: date-time
                          type: string
                        machineType:
                          description: |-
                            The node's label node.kubernetes.io/instance-type, or empty if it had none. A new node of this type that
                            passes gives the replacement back. If the field is absent, any type does.
                          type: string
                      required:
                      - at
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  limit:
                    description: The rule's maxReplacements.
                    format: int32
                    type: integer
                  requests:
                    description: The nodes that the rule asks to replace now.
                    items:
                      description: ReplacementRequest is a node that a rule asks to
                        replace.
                      properties:
                        nodeName:
                          description: The node's name.
                          type: string
                        nodeUID:
                          description: The node's UID.
                          type: string
                      required:
                      - nodeName
                      - nodeUID
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  unconfirmed:
                    description: |-
                      The reboots and replacements for a test that no node of that machine type has passed since. While one is
                      listed, no other such node is rebooted or replaced.
                    items:
                      description: UnconfirmedReplacement is a node that was rebooted
                        or replaced for a failure that may not have been its own.
                      properties:
                        at:
                          description: When it was asked for.
                          format: date-time
                          type: string
                        machineType:
                          description: The node's label node.kubernetes.io/instance-type.
                          type: string
                        nodeUID:
                          description: The node's UID. That node may go on to its
                            next step.
                          type: string
                        podSpec:
                          description: The digest of the test's pod spec.
                          type: string
                      required:
                      - at
                      - podSpec
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  used:
                    description: The replacements that the rule has asked for, and
                      not got back.
                    format: int32
                    type: integer
                required:
                - limit
                - used
                type: object
              tests:
                description: When each of the rule's tests was added.
                items:
                  description: TestDate says since when a rule has had a test.
                  properties:
                    addedAt:
                      description: When the check was added. The test is due on each
                        node that was created since.
                      format: date-time
                      type: string
                    name:
                      description: The check's name.
                      type: string
                  required:
                  - addedAt
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.enforcementMode
    - jsonPath: .spec.taint.key
    - jsonPath: .spec.dryRun
    served: true
    storage: true
    subresources:
      status: {}
