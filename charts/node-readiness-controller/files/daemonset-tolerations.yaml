# Generated from config/ by `make generate`. Do not edit.
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: object.metadata.?annotations[?'readiness.k8s.io/auto-tolerate'].orValue('')
      != 'false'
    name: not-opted-out
  - expression: params.spec.taint.effect == 'NoSchedule'
    name: effect-is-no-schedule
  matchConstraints:
    resourceRules:
    - apiGroups:
      - apps
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - daemonsets
  mutations:
  - jsonPatch:
      expression: |-
        !variables.valid || variables.tolerated ? [] : (size(variables.tolerations) > 0 ? [] :
          [JSONPatch{op: 'add', path: '/spec/template/spec/tolerations', value: []}]) +
        [JSONPatch{op: 'add',
          path: '/spec/template/spec/tolerations/' + (variables.position < 0 ? '-' : string(variables.position)),
          value: {'key': variables.key, 'operator': 'Exists', 'effect': 'NoSchedule'}}]
    patchType: JSONPatch
  paramKind:
    apiVersion: readiness.node.x-k8s.io/v1alpha1
    kind: NodeReadinessRule
  reinvocationPolicy: Never
  variables:
  - expression: string(params.spec.taint.key)
    name: key
  - expression: |-
      ['readiness.k8s.io/', 'startup-taint.cluster-autoscaler.kubernetes.io/',
       'status-taint.cluster-autoscaler.kubernetes.io/']
    name: prefixes
  - expression: variables.prefixes.exists(prefix, variables.key.startsWith(prefix))
      && !format.qualifiedName().validate(variables.key).hasValue()
    name: valid
  - expression: object.spec.template.spec.?tolerations.orValue([])
    name: tolerations
  - expression: string(params.spec.taint.?value.orValue(''))
    name: value
  - expression: |-
      variables.tolerations.exists(t,
        t.?effect.orValue('') in ['', 'NoSchedule'] &&
        t.?key.orValue('') in ['', variables.key] &&
        (t.?operator.orValue('') == 'Exists' || t.?value.orValue('') == variables.value))
    name: tolerated
  - expression: |-
      variables.tolerations.map(t, string(t.?key.orValue('')))
        .map(key, key > variables.key && variables.prefixes.exists(prefix, key.startsWith(prefix)))
        .indexOf(true)
    name: position
