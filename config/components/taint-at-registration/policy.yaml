# The API server runs this policy once for each rule, as `params`, on every new Node.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: nrr-taint-at-registration
spec:
  # On any error the node registers without that rule's taint, and the controller adds it.
  failurePolicy: Ignore
  # A later webhook may add the label that a rule selects. The policy runs again only for
  # rules whose matchConditions passed the first time, so the selector is not among those.
  reinvocationPolicy: IfNeeded
  paramKind:
    apiVersion: readiness.node.x-k8s.io/v1alpha1
    kind: NodeReadinessRule
  matchConstraints:
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [nodes]
      operations: [CREATE]
  matchConditions:
  - name: rule-is-enforcing
    expression: >-
      !params.spec.?dryRun.orValue(false) && !has(params.metadata.deletionTimestamp)
  # A laxer schema may have stored anything. An invalid taint would fail the Node's
  # validation, which comes after admission and which failurePolicy does not cover.
  - name: taint-is-valid
    expression: >-
      ['readiness.k8s.io/', 'startup-taint.cluster-autoscaler.kubernetes.io/', 'status-taint.cluster-autoscaler.kubernetes.io/']
        .exists(prefix, params.spec.taint.key.startsWith(prefix)) &&
      !format.qualifiedName().validate(params.spec.taint.key).hasValue() &&
      !format.labelValue().validate(params.spec.taint.?value.orValue('')).hasValue() &&
      params.spec.taint.effect in ['NoSchedule', 'PreferNoSchedule', 'NoExecute']
  - name: taint-is-absent
    expression: >-
      !object.?spec.?taints.orValue([]).exists(t, t.key == params.spec.taint.key && t.effect == params.spec.taint.effect)
  # A Node that is restored from a backup brings its markers along.
  - name: bootstrap-is-not-complete
    expression: >-
      params.spec.enforcementMode != 'bootstrap-only' ||
      ![params.metadata.uid, params.metadata.name].exists(id,
        object.metadata.?annotations[?('readiness.k8s.io/bootstrap-completed-' + id)].hasValue())
  # CEL has no clock, and creationTimestamp is not set yet. But the API server has just
  # put the time of this request into managedFields. CEL cannot catch an error either,
  # so the value is checked before it is parsed.
  - name: no-bypass
    expression: >-
      ![params.metadata, object.metadata].exists(metadata,
        [metadata.?annotations[?'readiness.k8s.io/bypass-until'].orValue('').trim()].exists(until,
          until.matches('^[1-9][-0-9]{9}T[:0-9]{8}([.][0-9]+)?(Z|[-+]([01][0-9]|2[0-3]):[0-5][0-9])$') &&
          !format.datetime().validate(until).hasValue() &&
          object.metadata.?managedFields.orValue([]).exists(entry, has(entry.time)) &&
          object.metadata.managedFields.all(entry, !has(entry.time) || timestamp(entry.time) < timestamp(until))))
  variables:
  - name: labelsMatch
    expression: >-
      params.spec.?nodeSelector.?matchLabels.orValue({}).all(key, value, object.metadata.?labels[?key] == optional.of(value))
  # The controller would never remove the taint of a rule whose selector does not parse.
  - name: expressionsMatch
    expression: >-
      params.spec.?nodeSelector.?matchExpressions.orValue([]).all(e,
        !format.qualifiedName().validate(e.key).hasValue() &&
        e.?values.orValue([]).all(value, !format.labelValue().validate(value).hasValue()) &&
        (size(e.?values.orValue([])) > 0
          ? e.operator == (object.metadata.?labels[?e.key].optMap(value, value in e.values).orValue(false) ? 'In' : 'NotIn')
          : e.operator == (object.metadata.?labels[?e.key].hasValue() ? 'Exists' : 'DoesNotExist')))
  - name: selected
    expression: variables.labelsMatch && variables.expressionsMatch
  - name: taint
    expression: >-
      {'key': string(params.spec.taint.key), 'value': string(params.spec.taint.?value.orValue('')), 'effect': string(params.spec.taint.effect)}
  - name: annotations
    expression: object.metadata.?annotations.orValue({})
  # The record makes the rule the taint's owner. Without it, the taint would stay for
  # ever if the rule went, or the node's labels changed, before the controller saw the node.
  # No part of the entry can hold a character that JSON would escape.
  - name: recordStart
    expression: >-
      '{"version":2,"rules":{'
  - name: record
    expression: >-
      variables.annotations[?'readiness.k8s.io/record'].orValue(variables.recordStart + '}}')
  - name: otherEntries
    expression: variables.record.substring(size(variables.recordStart))
  - name: key
    expression: >-
      '"' + params.metadata.name + '/' + params.metadata.uid.substring(size(params.metadata.uid) - 8) + '"'
  - name: entry
    expression: >-
      variables.key + ':"new ' + variables.taint.key + ':' + variables.taint.effect + '"'
  # Annotations may take 256 KiB in all. A record that the node brings along is kept as
  # it is if it has another form, or knows the rule.
  - name: recordable
    expression: >-
      variables.record.startsWith(variables.recordStart) && !variables.record.contains(variables.key) &&
      variables.annotations.map(key, size(key) + size(bytes(variables.annotations[key]))).sum() < 255 * 1024
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        !variables.selected ? [] :
        (size(object.?spec.?taints.orValue([])) > 0 ? [] : [JSONPatch{op: 'add', path: '/spec/taints', value: []}]) +
        [JSONPatch{op: 'add', path: '/spec/taints/-', value: variables.taint}]
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        !(variables.selected && variables.recordable) ? [] :
        (size(variables.annotations) > 0 ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
        [JSONPatch{op: 'add', path: '/metadata/annotations/readiness.k8s.io~1record',
          value: variables.recordStart + variables.entry + (variables.otherEntries.startsWith('"') ? ',' : '') + variables.otherEntries}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: nrr-taint-at-registration
spec:
  policyName: nrr-taint-at-registration
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow
