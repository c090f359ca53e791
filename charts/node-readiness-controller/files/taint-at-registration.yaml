# Generated from config/ by `make generate`. Do not edit.
spec:
  failurePolicy: Ignore
  matchConditions:
  - expression: '!params.spec.?dryRun.orValue(false) && !has(params.metadata.deletionTimestamp)'
    name: rule-is-enforcing
  - expression: |-
      ['readiness.k8s.io/', 'startup-taint.cluster-autoscaler.kubernetes.io/', 'status-taint.cluster-autoscaler.kubernetes.io/']
        .exists(prefix, params.spec.taint.key.startsWith(prefix)) &&
      !format.qualifiedName().validate(params.spec.taint.key).hasValue() && !format.labelValue().validate(params.spec.taint.?value.orValue('')).hasValue() && params.spec.taint.effect in ['NoSchedule', 'PreferNoSchedule', 'NoExecute']
    name: taint-is-valid
  - expression: '!object.?spec.?taints.orValue([]).exists(t, t.key == params.spec.taint.key
      && t.effect == params.spec.taint.effect)'
    name: taint-is-absent
  - expression: |-
      params.spec.enforcementMode != 'bootstrap-only' || ![params.metadata.uid, params.metadata.name].exists(id,
        object.metadata.?annotations[?('readiness.k8s.io/bootstrap-completed-' + id)].hasValue())
    name: bootstrap-is-not-complete
  - expression: |-
      ![params.metadata, object.metadata].exists(metadata,
        [metadata.?annotations[?'readiness.k8s.io/bypass-until'].orValue('').trim()].exists(until,
          until.matches('^[1-9][-0-9]{9}T[:0-9]{8}([.][0-9]+)?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$') &&
          !format.datetime().validate(until).hasValue() &&
          object.metadata.?managedFields.orValue([]).exists(entry, has(entry.time)) &&
          object.metadata.managedFields.all(entry, !has(entry.time) || timestamp(entry.time) < timestamp(until))))
    name: no-bypass
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - nodes
  mutations:
  - jsonPatch:
      expression: '!variables.selected ? [] : (size(object.?spec.?taints.orValue([]))
        > 0 ? [] : [JSONPatch{op: ''add'', path: ''/spec/taints'', value: []}]) +
        [JSONPatch{op: ''add'', path: ''/spec/taints/-'', value: variables.taint}]'
    patchType: JSONPatch
  - jsonPatch:
      expression: |-
        !(variables.selected && variables.recordable) ? [] : (size(variables.annotations) > 0 ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) + [JSONPatch{op: 'add', path: '/metadata/annotations/readiness.k8s.io~1record',
          value: variables.recordStart + variables.entry + (variables.otherEntries.startsWith('"') ? ',' : '') + variables.otherEntries}]
    patchType: JSONPatch
  paramKind:
    apiVersion: readiness.node.x-k8s.io/v1alpha1
    kind: NodeReadinessRule
  reinvocationPolicy: IfNeeded
  variables:
  - expression: params.spec.?nodeSelector.?matchLabels.orValue({}).all(key, value,
      object.metadata.?labels[?key] == optional.of(value))
    name: labelsMatch
  - expression: |-
      params.spec.?nodeSelector.?matchExpressions.orValue([]).all(e,
        !format.qualifiedName().validate(e.key).hasValue() &&
        e.?values.orValue([]).all(value, !format.labelValue().validate(value).hasValue()) &&
        (size(e.?values.orValue([])) > 0
          ? e.operator == (object.metadata.?labels[?e.key].optMap(value, value in e.values).orValue(false) ? 'In' : 'NotIn')
          : e.operator == (object.metadata.?labels[?e.key].hasValue() ? 'Exists' : 'DoesNotExist')))
    name: expressionsMatch
  - expression: variables.labelsMatch && variables.expressionsMatch
    name: selected
  - expression: '{''key'': string(params.spec.taint.key), ''value'': string(params.spec.taint.?value.orValue('''')),
      ''effect'': string(params.spec.taint.effect)}'
    name: taint
  - expression: object.metadata.?annotations.orValue({})
    name: annotations
  - expression: '''{"version":2,"rules":{'''
    name: recordStart
  - expression: variables.annotations[?'readiness.k8s.io/record'].orValue(variables.recordStart
      + '}}')
    name: record
  - expression: variables.record.substring(size(variables.recordStart))
    name: otherEntries
  - expression: '''"'' + params.metadata.name + ''/'' + params.metadata.uid.substring(size(params.metadata.uid)
      - 8) + ''"'''
    name: key
  - expression: variables.key + ':"new ' + variables.taint.key + ':' + variables.taint.effect
      + '"'
    name: entry
  - expression: variables.record.startsWith(variables.recordStart) && !variables.record.contains(variables.key)
      && variables.annotations.map(key, size(key) + size(bytes(variables.annotations[key]))).sum()
      < 255 * 1024
    name: recordable
