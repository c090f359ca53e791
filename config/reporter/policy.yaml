# RBAC cannot narrow nodes/status to one node or one condition. This policy does.
#
# It asks RBAC who is a reporter (the verb confine) and which condition is its own
# (the verb report), on nodeconditions, a resource that exists only in roles. With a
# parameter object instead, a missing one would free all reporters or stop all kubelets.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nrr-reporter-policy
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [nodes/status]
      operations: [UPDATE]
  matchConditions:
  # One expression, so that a kubelet's write stops at the first term. An account
  # with every verb, such as a cluster-admin, has confine without being a reporter.
  - name: is-a-reporter
    expression: >-
      request.userInfo.username.startsWith('system:serviceaccount:') &&
      authorizer.group('readiness.node.x-k8s.io').resource('nodeconditions').check('confine').allowed() &&
      !authorizer.group('readiness.node.x-k8s.io').resource('nodeconditions').check('*').allowed()
  variables:
  - name: before
    expression: dyn(oldObject).status.?conditions.orValue([])
  - name: after
    expression: dyn(object).status.?conditions.orValue([])
  - name: changed
    expression: >-
      variables.after.filter(c, !(c in variables.before)).map(c, c.type) +
      variables.before.filter(c, !(c in variables.after)).map(c, c.type)
  - name: type
    expression: "size(variables.changed) > 0 ? string(variables.changed[0]) : ''"
  validations:
  - expression: >-
      request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [object.metadata.name]
    message: a reporter may change only the node that its pod runs on, and needs that pod's token
    reason: Forbidden
  # A write to the status can change labels and annotations too. The API server itself discards changes to the spec.
  - expression: >-
      [[dyn(object).metadata, dyn(oldObject).metadata], [dyn(oldObject).metadata, dyn(object).metadata]].all(pair,
        pair[0].all(key, key == 'managedFields' || (key in pair[1] && pair[0][key] == pair[1][key]))) &&
      [[dyn(object).status, dyn(oldObject).status], [dyn(oldObject).status, dyn(object).status]].all(pair,
        pair[0].all(key, key == 'conditions' || (key in pair[1] && pair[0][key] == pair[1][key])))
    message: a reporter may change nothing but its condition
    reason: Forbidden
  - expression: >-
      variables.changed.all(t, t == variables.type) &&
      size(variables.after.filter(c, c.type != variables.type)) == size(variables.before.filter(c, c.type != variables.type))
    message: a reporter may change only one condition
    reason: Forbidden
  - expression: >-
      size(variables.changed) == 0 || (variables.type != '' &&
      authorizer.group('readiness.node.x-k8s.io').resource('nodeconditions').name(variables.type).check('report').allowed())
    messageExpression: >-
      'a reporter may change only its own condition; if this is it, add to its ClusterRole: ' +
      '{apiGroups: [readiness.node.x-k8s.io], resources: [nodeconditions], resourceNames: ["' + variables.type + '"], verbs: [report]}'
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nrr-reporter-policy
spec:
  policyName: nrr-reporter-policy
  validationActions: [Deny]
