# The base API alone, with little validation, as an existing installation has it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodereadinessrules.readiness.node.x-k8s.io
spec:
  group: readiness.node.x-k8s.io
  scope: Cluster
  names: {kind: NodeReadinessRule, plural: nodereadinessrules, shortNames: [nrr]}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              nodeSelector: {type: object, x-kubernetes-preserve-unknown-fields: true}
              enforcementMode: &string {type: string}
              conditionPolicy: *string
              dryRun: {type: boolean}
              taint:
                type: object
                properties: {key: *string, value: *string, effect: *string}
              conditions:
                type: array
                items:
                  type: object
                  properties: {type: *string, requiredStatus: *string, defaultStatus: *string}
          status:
            type: object
            properties:
              observedGeneration: &integer {type: integer}
              appliedNodes: {type: array, x-kubernetes-list-type: set, items: *string}
              nodeEvaluations:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [nodeName]
                items:
                  type: object
                  required: [nodeName, conditionResults, taintStatus, lastEvaluationTime]
                  properties:
                    nodeName: *string
                    taintStatus: {type: string, enum: [Present, Absent]}
                    lastEvaluationTime: &time {type: string, format: date-time}
                    conditionResults:
                      type: array
                      items:
                        type: object
                        required: [type, currentStatus, requiredStatus]
                        properties:
                          type: *string
                          currentStatus: &status {type: string, enum: ["True", "False", Unknown]}
                          requiredStatus: *status
                          defaultStatus: *status
              failedNodes:
                type: array
                items:
                  type: object
                  required: [nodeName, lastEvaluationTime]
                  properties: {nodeName: *string, reason: *string, message: *string, lastEvaluationTime: *time}
              dryRunResults:
                type: object
                required: [summary]
                properties:
                  affectedNodes: *integer
                  taintsToAdd: *integer
                  taintsToRemove: *integer
                  riskyOperations: *integer
                  summary: {type: string, minLength: 1}
