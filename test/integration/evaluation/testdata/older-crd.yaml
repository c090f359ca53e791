# The CRD that an existing installation has, reduced to its fields and limits. It lacks our added fields.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: nodereadinessevaluations.readiness.node.x-k8s.io}
spec:
  group: readiness.node.x-k8s.io
  scope: Cluster
  names:
    kind: NodeReadinessEvaluation
    plural: nodereadinessevaluations
    singular: nodereadinessevaluation
    shortNames: [nre]
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    selectableFields: [{jsonPath: .spec.nodeName}, {jsonPath: .status.state}]
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec:
            type: object
            required: [nodeName]
            properties:
              nodeName: {type: string, maxLength: 253, x-kubernetes-validations: [{rule: self == oldSelf}]}
          status:
            type: object
            properties:
              state: {type: string, enum: [Available, NotAvailable]}
              conditions:
                type: array
                maxItems: 8
                items: {type: object, x-kubernetes-preserve-unknown-fields: true}
              rules:
                type: array
                maxItems: 100
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [ruleName]
                items:
                  type: object
                  required:
                    [ruleName, ruleUID, ruleStatus, taintStatus, taintKey, taintEffect, conditionPolicy, lastEvaluatedAt]
                  properties:
                    ruleName: {type: string}
                    ruleUID: {type: string}
                    ruleStatus: {type: string, enum: [Satisfied, Unsatisfied]}
                    taintStatus: {type: string, enum: [Present, Absent]}
                    taintKey: {type: string}
                    taintEffect: {type: string, enum: [NoSchedule, PreferNoSchedule, NoExecute]}
                    conditionPolicy: {type: string, enum: [allOf, anyOf]}
                    reason: {type: string, maxLength: 256}
                    message: {type: string, maxLength: 10240}
                    readinessConditions:
                      type: array
                      maxItems: 32
                      items:
                        type: object
                        required: [type, currentStatus, requiredStatus]
                        properties:
                          type: {type: string}
                          currentStatus: {type: string, enum: ["True", "False", Unknown]}
                          requiredStatus: {type: string, enum: ["True", "False", Unknown]}
                          defaultStatus: {type: string, enum: ["True", "False", Unknown]}
                    lastEvaluatedAt: {type: string, format: date-time}
                    firstEvaluatedAt: {type: string, format: date-time}
                    taintObservedAt: {type: string, format: date-time}
                    taintAddedAt: {type: string, format: date-time}
                    taintRemovedAt: {type: string, format: date-time}
