# The API server runs this policy once for each rule, as `params`, on every write of a DaemonSet.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: nrr-daemonset-tolerations
spec:
  # On any error the DaemonSet is stored without that rule's toleration.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  paramKind:
    apiVersion: readiness.node.x-k8s.io/v1alpha1
    kind: NodeReadinessRule
  matchConstraints:
    resourceRules:
    - apiGroups: [apps]
      apiVersions: [v1]
      resources: [daemonsets]
      operations: [CREATE, UPDATE]
  matchConditions:
  - name: not-opted-out
    expression: >-
      object.metadata.?annotations[?'readiness.k8s.io/auto-tolerate'].orValue('') != 'false'
  - name: effect-is-no-schedule
    expression: params.spec.taint.effect == 'NoSchedule'
  variables:
  - name: key
    expression: string(params.spec.taint.key)
  - name: prefixes
    expression: >-
      ['readiness.k8s.io/', 'startup-taint.cluster-autoscaler.kubernetes.io/',
       'status-taint.cluster-autoscaler.kubernetes.io/']
  # A laxer schema may have stored anything. An invalid key would fail the DaemonSet's
  # validation, which comes after admission and which failurePolicy does not cover.
  - name: valid
    expression: >-
      variables.prefixes.exists(prefix, variables.key.startsWith(prefix)) &&
      !format.qualifiedName().validate(variables.key).hasValue()
  - name: tolerations
    expression: object.spec.template.spec.?tolerations.orValue([])
  - name: value
    expression: string(params.spec.taint.?value.orValue(''))
  - name: tolerated
    expression: >-
      variables.tolerations.exists(t,
        t.?effect.orValue('') in ['', 'NoSchedule'] &&
        t.?key.orValue('') in ['', variables.key] &&
        (t.?operator.orValue('') == 'Exists' || t.?value.orValue('') == variables.value))
  # The API server takes the rules in any order, and another order of the tolerations would
  # restart the pods each time that the same manifest is applied. So they are sorted by key.
  - name: position
    expression: >-
      variables.tolerations.map(t, string(t.?key.orValue('')))
        .map(key, key > variables.key && variables.prefixes.exists(prefix, key.startsWith(prefix)))
        .indexOf(true)
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        !variables.valid || variables.tolerated ? [] :
        (size(variables.tolerations) > 0 ? [] :
          [JSONPatch{op: 'add', path: '/spec/template/spec/tolerations', value: []}]) +
        [JSONPatch{op: 'add',
          path: '/spec/template/spec/tolerations/' + (variables.position < 0 ? '-' : string(variables.position)),
          value: {'key': variables.key, 'operator': 'Exists', 'effect': 'NoSchedule'}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: nrr-daemonset-tolerations
spec:
  policyName: nrr-daemonset-tolerations
  paramRef:
    selector: {}
    parameterNotFoundAction: Allow
