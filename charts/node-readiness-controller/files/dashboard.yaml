# Generated from config/ by `make generate`. Do not edit.
data:
  node-readiness.json: |
    {
      "uid": "node-readiness-controller",
      "title": "Node readiness",
      "tags": [
        "kubernetes",
        "node-readiness-controller"
      ],
      "schemaVersion": 39,
      "graphTooltip": 1,
      "refresh": "1m",
      "time": {
        "from": "now-3h",
        "to": "now"
      },
      "templating": {
        "list": [
          {
            "name": "datasource",
            "label": "Data source",
            "type": "datasource",
            "query": "prometheus"
          },
          {
            "name": "cluster",
            "label": "Cluster",
            "description": "Empty unless your metrics have the label cluster.",
            "type": "query",
            "datasource": {
              "type": "prometheus",
              "uid": "${datasource}"
            },
            "query": "label_values(node_readiness_build_info, cluster)",
            "refresh": 2,
            "sort": 1
          },
          {
            "name": "rule",
            "label": "Rule",
            "type": "query",
            "datasource": {
              "type": "prometheus",
              "uid": "${datasource}"
            },
            "query": "label_values(node_readiness_rule_ready{cluster=\"$cluster\"}, rule)",
            "refresh": 2,
            "sort": 1,
            "multi": true,
            "includeAll": true,
            "allValue": ".+",
            "current": {
              "text": "All",
              "value": "$__all"
            }
          }
        ]
      },
      "panels": [
        {
          "id": 1,
          "type": "stat",
          "title": "Leaders",
          "description": "Replicas that are the leader. There must be exactly one.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 4,
            "w": 6,
            "x": 0,
            "y": 0
          },
          "targets": [
            {
              "refId": "A",
              "expr": "sum(max by (instance) (node_readiness_leader{cluster=\"$cluster\"}))",
              "instant": true
            }
          ],
          "fieldConfig": {
            "defaults": {
              "decimals": 0,
              "color": {
                "mode": "thresholds"
              },
              "thresholds": {
                "mode": "absolute",
                "steps": [
                  {
                    "color": "red",
                    "value": null
                  },
                  {
                    "color": "green",
                    "value": 1
                  },
                  {
                    "color": "red",
                    "value": 2
                  }
                ]
              }
            },
            "overrides": []
          },
          "options": {
            "graphMode": "none"
          }
        },
        {
          "id": 2,
          "type": "stat",
          "title": "Rules",
          "description": "Rules that are enforced, and dry runs.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 4,
            "w": 6,
            "x": 6,
            "y": 0
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max(node_readiness_rules_total{cluster=\"$cluster\"})",
              "instant": true
            }
          ],
          "fieldConfig": {
            "defaults": {
              "decimals": 0,
              "color": {
                "mode": "thresholds"
              },
              "thresholds": {
                "mode": "absolute",
                "steps": [
                  {
                    "color": "text",
                    "value": null
                  }
                ]
              }
            },
            "overrides": []
          },
          "options": {
            "graphMode": "none"
          }
        },
        {
          "id": 3,
          "type": "stat",
          "title": "Rules not Ready",
          "description": "kubectl describe nrr gives the cause and the fix.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 4,
            "w": 6,
            "x": 12,
            "y": 0
          },
          "targets": [
            {
              "refId": "A",
              "expr": "sum(1 - max by (rule) (node_readiness_rule_ready{cluster=\"$cluster\", rule=~\"$rule\"}))",
              "instant": true
            }
          ],
          "fieldConfig": {
            "defaults": {
              "decimals": 0,
              "color": {
                "mode": "thresholds"
              },
              "thresholds": {
                "mode": "absolute",
                "steps": [
                  {
                    "color": "green",
                    "value": null
                  },
                  {
                    "color": "red",
                    "value": 1
                  }
                ]
              }
            },
            "overrides": []
          },
          "options": {
            "graphMode": "none"
          }
        },
        {
          "id": 4,
          "type": "stat",
          "title": "Other installations",
          "description": "Other running installations of this controller.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 4,
            "w": 6,
            "x": 18,
            "y": 0
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max(node_readiness_duplicate_installs{cluster=\"$cluster\"})",
              "instant": true
            }
          ],
          "fieldConfig": {
            "defaults": {
              "decimals": 0,
              "color": {
                "mode": "thresholds"
              },
              "thresholds": {
                "mode": "absolute",
                "steps": [
                  {
                    "color": "green",
                    "value": null
                  },
                  {
                    "color": "red",
                    "value": 1
                  }
                ]
              }
            },
            "overrides": []
          },
          "options": {
            "graphMode": "none"
          }
        },
        {
          "id": 5,
          "type": "row",
          "title": "Nodes",
          "collapsed": false,
          "gridPos": {
            "h": 1,
            "w": 24,
            "x": 0,
            "y": 4
          },
          "panels": []
        },
        {
          "id": 6,
          "type": "timeseries",
          "title": "Held nodes",
          "description": "Several rules can hold one node, so the lines do not add up.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 0,
            "y": 5
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (rule) (node_readiness_rule_nodes{cluster=\"$cluster\", rule=~\"$rule\", state=\"held\"})",
              "legendFormat": "{{rule}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "none",
              "min": 0,
              "decimals": 0,
              "custom": {
                "lineInterpolation": "stepAfter"
              }
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 7,
          "type": "timeseries",
          "title": "Held by what",
          "description": "Held nodes on which a condition or check is unmet. A node can be in several lines.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 8,
            "y": 5
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (rule, kind, name) (node_readiness_blocked_nodes{cluster=\"$cluster\", rule=~\"$rule\"})",
              "legendFormat": "{{rule}}: {{kind}} {{name}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "none",
              "min": 0,
              "decimals": 0,
              "custom": {
                "lineInterpolation": "stepAfter"
              }
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 35,
          "type": "timeseries",
          "title": "Node-hours held per hour",
          "description": "Each held node counts for one cause, so the causes of a rule add up.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 16,
            "y": 5
          },
          "targets": [
            {
              "refId": "A",
              "expr": "label_join(sum by (rule, cause, name) (max by (rule, cause, name, instance) (rate(node_readiness_held_seconds_total{cluster=\"$cluster\", rule=~\"$rule\"}[$__rate_interval]))) > 0, \"held_for\", \" \", \"cause\", \"name\")",
              "legendFormat": "{{rule}}: {{held_for}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 8,
          "type": "timeseries",
          "title": "Released nodes",
          "description": "Selected nodes that the rule does not hold.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 6,
            "x": 0,
            "y": 13
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (rule) (node_readiness_rule_nodes{cluster=\"$cluster\", rule=~\"$rule\", state=\"released\"})",
              "legendFormat": "{{rule}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "none",
              "min": 0,
              "decimals": 0,
              "custom": {
                "lineInterpolation": "stepAfter"
              }
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 9,
          "type": "timeseries",
          "title": "Overdue nodes",
          "description": "Nodes that were held past the deadline, and have not passed since.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 6,
            "x": 6,
            "y": 13
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (rule) (node_readiness_overdue_nodes{cluster=\"$cluster\", rule=~\"$rule\"})",
              "legendFormat": "{{rule}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "none",
              "min": 0,
              "decimals": 0,
              "custom": {
                "lineInterpolation": "stepAfter"
              }
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 10,
          "type": "timeseries",
          "title": "Failing but not tainted",
          "description": "Nodes that are failing and still get new pods, because maxHeld or the default limit is reached.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 6,
            "x": 12,
            "y": 13
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (rule) (node_readiness_waiting_nodes{cluster=\"$cluster\", rule=~\"$rule\"})",
              "legendFormat": "{{rule}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "none",
              "min": 0,
              "decimals": 0,
              "custom": {
                "lineInterpolation": "stepAfter"
              }
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 11,
          "type": "timeseries",
          "title": "Bypassed nodes",
          "description": "Nodes that are bypassed, or whose rule is.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 6,
            "x": 18,
            "y": 13
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (rule) (node_readiness_bypassed_nodes{cluster=\"$cluster\", rule=~\"$rule\"})",
              "legendFormat": "{{rule}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "none",
              "min": 0,
              "decimals": 0,
              "custom": {
                "lineInterpolation": "stepAfter"
              }
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 21,
          "type": "row",
          "title": "Bad and stranded nodes",
          "collapsed": false,
          "gridPos": {
            "h": 1,
            "w": 24,
            "x": 0,
            "y": 21
          },
          "panels": []
        },
        {
          "id": 43,
          "type": "timeseries",
          "title": "Nodes that need a person",
          "description": "Overdue, quarantined or with a failed test, and not in repair. A node can be in several lines.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 0,
            "y": 22
          },
          "targets": [
            {
              "refId": "A",
              "expr": "label_join(max by (rule, cause, check) (node_readiness_unattended_nodes{cluster=\"$cluster\", rule=~\"$rule\"}) > 0, \"trouble\", \" \", \"cause\", \"check\")",
              "legendFormat": "{{rule}}: {{trouble}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "none",
              "min": 0,
              "decimals": 0,
              "custom": {
                "lineInterpolation": "stepAfter"
              }
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 22,
          "type": "timeseries",
          "title": "Quarantined nodes",
          "description": "They failed too often, and stay held until a repair or kubectl readiness recheck.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 8,
            "y": 22
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (rule) (node_readiness_quarantined_nodes{cluster=\"$cluster\", rule=~\"$rule\"})",
              "legendFormat": "{{rule}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "none",
              "min": 0,
              "decimals": 0,
              "custom": {
                "lineInterpolation": "stepAfter"
              }
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 25,
          "type": "timeseries",
          "title": "Nodes with a taint that no rule manages",
          "description": "No rule will remove these taints. Empty while there is none.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 16,
            "y": 22
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (taint) (node_readiness_unclaimed_nodes{cluster=\"$cluster\"})",
              "legendFormat": "{{taint}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "none",
              "min": 0,
              "decimals": 0,
              "custom": {
                "lineInterpolation": "stepAfter"
              }
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 12,
          "type": "row",
          "title": "Time to release",
          "collapsed": false,
          "gridPos": {
            "h": 1,
            "w": 24,
            "x": 0,
            "y": 30
          },
          "panels": []
        },
        {
          "id": 13,
          "type": "timeseries",
          "title": "Time to release a new node",
          "description": "From a node's creation or reboot to its release, for bootstrap-only rules.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 0,
            "y": 31
          },
          "targets": [
            {
              "refId": "A",
              "expr": "histogram_quantile(0.5, sum by (rule, le) (rate(node_readiness_bootstrap_duration_seconds_bucket{cluster=\"$cluster\", rule=~\"$rule\"}[$__rate_interval])))",
              "legendFormat": "{{rule}}: median"
            },
            {
              "refId": "B",
              "expr": "histogram_quantile(0.95, sum by (rule, le) (rate(node_readiness_bootstrap_duration_seconds_bucket{cluster=\"$cluster\", rule=~\"$rule\"}[$__rate_interval])))",
              "legendFormat": "{{rule}}: 95th percentile"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "s",
              "min": 0
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 14,
          "type": "timeseries",
          "title": "Controller's reaction time",
          "description": "From seeing a change to having written the taint, 95th percentile.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 8,
            "y": 31
          },
          "targets": [
            {
              "refId": "A",
              "expr": "histogram_quantile(0.95, sum by (rule, operation, le) (rate(node_readiness_reconciliation_latency_seconds_bucket{cluster=\"$cluster\", rule=~\"$rule\"}[$__rate_interval])))",
              "legendFormat": "{{rule}}: {{operation}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "s",
              "min": 0
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 15,
          "type": "timeseries",
          "title": "Taints written per minute",
          "description": "Steady adding and removing means that an agent flaps: set holdAfter and releaseAfter.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 16,
            "y": 31
          },
          "targets": [
            {
              "refId": "A",
              "expr": "60 * sum by (rule, operation) (max by (rule, operation, instance) (rate(node_readiness_taint_operations_total{cluster=\"$cluster\", rule=~\"$rule\"}[$__rate_interval])))",
              "legendFormat": "{{rule}}: {{operation}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 30,
          "type": "row",
          "title": "Where start-up time goes",
          "collapsed": false,
          "gridPos": {
            "h": 1,
            "w": 24,
            "x": 0,
            "y": 39
          },
          "panels": []
        },
        {
          "id": 31,
          "type": "timeseries",
          "title": "Start-up time",
          "description": "From a node's creation or reboot to its release by the rule, in both modes.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 0,
            "y": 40
          },
          "targets": [
            {
              "refId": "A",
              "expr": "histogram_quantile(0.5, sum by (rule, le) (rate(node_readiness_startup_duration_seconds_bucket{cluster=\"$cluster\", rule=~\"$rule\"}[$__rate_interval])))",
              "legendFormat": "{{rule}}: median"
            },
            {
              "refId": "B",
              "expr": "histogram_quantile(0.9, sum by (rule, le) (rate(node_readiness_startup_duration_seconds_bucket{cluster=\"$cluster\", rule=~\"$rule\"}[$__rate_interval])))",
              "legendFormat": "{{rule}}: 90th percentile"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "s",
              "min": 0
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 32,
          "type": "timeseries",
          "title": "Time to pass, median",
          "description": "From a node's creation or reboot until a condition or check first passes. The highest line is the slowest step.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 8,
            "y": 40
          },
          "targets": [
            {
              "refId": "A",
              "expr": "histogram_quantile(0.5, sum by (rule, name, le) (rate(node_readiness_startup_requirement_seconds_bucket{cluster=\"$cluster\", rule=~\"$rule\"}[$__rate_interval])))",
              "legendFormat": "{{rule}}: {{name}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "s",
              "min": 0
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 33,
          "type": "timeseries",
          "title": "Time to pass, 99th percentile",
          "description": "The same for the slowest nodes. kubectl readiness startup names them.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 16,
            "y": 40
          },
          "targets": [
            {
              "refId": "A",
              "expr": "histogram_quantile(0.99, sum by (rule, name, le) (rate(node_readiness_startup_requirement_seconds_bucket{cluster=\"$cluster\", rule=~\"$rule\"}[$__rate_interval])))",
              "legendFormat": "{{rule}}: {{name}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "s",
              "min": 0
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 26,
          "type": "row",
          "title": "Tests",
          "collapsed": false,
          "gridPos": {
            "h": 1,
            "w": 24,
            "x": 0,
            "y": 48
          },
          "panels": []
        },
        {
          "id": 27,
          "type": "timeseries",
          "title": "Test runs per minute",
          "description": "Only failed is the fault of a node. Requeued is a pod that did not start, or was deleted or evicted.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 6,
            "x": 0,
            "y": 49
          },
          "targets": [
            {
              "refId": "A",
              "expr": "60 * sum by (rule, check, result) (max by (rule, check, result, instance) (rate(node_readiness_test_runs_total{cluster=\"$cluster\", rule=~\"$rule\"}[$__rate_interval])))",
              "legendFormat": "{{rule}}, {{check}}: {{result}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 28,
          "type": "timeseries",
          "title": "Test duration",
          "description": "For how long the pods ran that passed or failed.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 6,
            "x": 6,
            "y": 49
          },
          "targets": [
            {
              "refId": "A",
              "expr": "histogram_quantile(0.5, sum by (rule, check, le) (rate(node_readiness_test_duration_seconds_bucket{cluster=\"$cluster\", rule=~\"$rule\"}[$__rate_interval])))",
              "legendFormat": "{{rule}}, {{check}}: median"
            },
            {
              "refId": "B",
              "expr": "histogram_quantile(0.95, sum by (rule, check, le) (rate(node_readiness_test_duration_seconds_bucket{cluster=\"$cluster\", rule=~\"$rule\"}[$__rate_interval])))",
              "legendFormat": "{{rule}}, {{check}}: 95th percentile"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "s",
              "min": 0
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 29,
          "type": "timeseries",
          "title": "Test queue",
          "description": "Nodes wait while the pods are at maxConcurrent.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 6,
            "x": 12,
            "y": 49
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (rule, check) (node_readiness_test_queued_nodes{cluster=\"$cluster\", rule=~\"$rule\"})",
              "legendFormat": "{{rule}}, {{check}}: queued"
            },
            {
              "refId": "B",
              "expr": "max by (rule, check) (node_readiness_test_pods{cluster=\"$cluster\", rule=~\"$rule\"})",
              "legendFormat": "{{rule}}, {{check}}: pods"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "none",
              "min": 0,
              "decimals": 0,
              "custom": {
                "lineInterpolation": "stepAfter"
              }
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 34,
          "type": "timeseries",
          "title": "Nodes with a failed test",
          "description": "They have no attempt left, and stay held until a repair, a recheck or a new PodTemplate.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 6,
            "x": 18,
            "y": 49
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (rule, check) (node_readiness_test_failed_nodes{cluster=\"$cluster\", rule=~\"$rule\"})",
              "legendFormat": "{{rule}}, {{check}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "none",
              "min": 0,
              "decimals": 0,
              "custom": {
                "lineInterpolation": "stepAfter"
              }
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 36,
          "type": "timeseries",
          "title": "How fresh the tests are",
          "description": "Nodes that pass a test with retest.every. A busy node is never forced. Idle ones that stay overdue mean that retests cannot keep up.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 12,
            "x": 0,
            "y": 57
          },
          "targets": [
            {
              "refId": "A",
              "expr": "sum by (rule, check) (max by (rule, check, state, waits_for) (node_readiness_retest_nodes{cluster=\"$cluster\", rule=~\"$rule\", state=\"in_time\"}))",
              "legendFormat": "{{rule}}, {{check}}: tested in time"
            },
            {
              "refId": "B",
              "expr": "sum by (rule, check) (max by (rule, check, state, waits_for) (node_readiness_retest_nodes{cluster=\"$cluster\", rule=~\"$rule\", state=\"overdue\", waits_for=\"work\"}))",
              "legendFormat": "{{rule}}, {{check}}: overdue, busy"
            },
            {
              "refId": "C",
              "expr": "sum by (rule, check) (max by (rule, check, state, waits_for) (node_readiness_retest_nodes{cluster=\"$cluster\", rule=~\"$rule\", state=\"overdue\", waits_for=\"test\"}))",
              "legendFormat": "{{rule}}, {{check}}: overdue, idle"
            },
            {
              "refId": "D",
              "expr": "sum by (rule, check) (max by (rule, check, state, waits_for) (node_readiness_retest_nodes{cluster=\"$cluster\", rule=~\"$rule\", state=\"overdue\", waits_for=\"other\"}))",
              "legendFormat": "{{rule}}, {{check}}: overdue, cannot be tested"
            },
            {
              "refId": "E",
              "expr": "sum by (rule, check) (max by (rule, check, state, waits_for) (node_readiness_retest_nodes{cluster=\"$cluster\", rule=~\"$rule\", state=\"never_tested\"}))",
              "legendFormat": "{{rule}}, {{check}}: never tested"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "none",
              "min": 0,
              "decimals": 0,
              "custom": {
                "lineInterpolation": "stepAfter"
              }
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 37,
          "type": "timeseries",
          "title": "Measurements",
          "description": "The numbers of about the last day. kubectl readiness results names the outliers.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 12,
            "x": 12,
            "y": 57
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (rule, check, name) (node_readiness_test_measurement{cluster=\"$cluster\", rule=~\"$rule\", quantile=\"0.01\"})",
              "legendFormat": "{{rule}}, {{check}}: {{name}}, 1st percentile"
            },
            {
              "refId": "B",
              "expr": "max by (rule, check, name) (node_readiness_test_measurement{cluster=\"$cluster\", rule=~\"$rule\", quantile=\"0.5\"})",
              "legendFormat": "{{rule}}, {{check}}: {{name}}, median"
            },
            {
              "refId": "C",
              "expr": "max by (rule, check, name) (node_readiness_test_measurement{cluster=\"$cluster\", rule=~\"$rule\", quantile=\"0.99\"})",
              "legendFormat": "{{rule}}, {{check}}: {{name}}, 99th percentile"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "short"
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 38,
          "type": "row",
          "title": "Repair",
          "collapsed": false,
          "gridPos": {
            "h": 1,
            "w": 24,
            "x": 0,
            "y": 65
          },
          "panels": []
        },
        {
          "id": 39,
          "type": "timeseries",
          "title": "Nodes in repair",
          "description": "A step that is due waits for work, a veto, a place, the budget or the pause. Exhausted nodes have no step left.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 0,
            "y": 66
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (rule, state) (node_readiness_repair_nodes{cluster=\"$cluster\", rule=~\"$rule\"}) > 0",
              "legendFormat": "{{rule}}: {{state}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "none",
              "min": 0,
              "decimals": 0,
              "custom": {
                "lineInterpolation": "stepAfter"
              }
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 40,
          "type": "timeseries",
          "title": "Longest wait for a step",
          "description": "For how long a reboot or a replacement has been due, and not requested. kubectl readiness explain node says why.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 8,
            "y": 66
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (rule) (node_readiness_repair_delay_seconds{cluster=\"$cluster\", rule=~\"$rule\"})",
              "legendFormat": "{{rule}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "s",
              "min": 0
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 41,
          "type": "timeseries",
          "title": "Repair is paused",
          "description": "1 while more than a fifth of the rule's nodes fail.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 16,
            "y": 66
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (rule) (node_readiness_repair_paused{cluster=\"$cluster\", rule=~\"$rule\"})",
              "legendFormat": "{{rule}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "none",
              "min": 0,
              "decimals": 0,
              "custom": {
                "lineInterpolation": "stepAfter"
              }
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 42,
          "type": "timeseries",
          "title": "Reboots requested per hour",
          "description": "By a repair.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 0,
            "y": 74
          },
          "targets": [
            {
              "refId": "A",
              "expr": "3600 * sum by (rule) (max by (rule, instance) (rate(node_readiness_reboots_total{cluster=\"$cluster\", rule=~\"$rule\"}[$__rate_interval])))",
              "legendFormat": "{{rule}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 23,
          "type": "timeseries",
          "title": "Replacements requested per hour",
          "description": "By a repair, or by the deadline action Replace.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 8,
            "y": 74
          },
          "targets": [
            {
              "refId": "A",
              "expr": "3600 * sum by (rule) (max by (rule, instance) (rate(node_readiness_replacements_total{cluster=\"$cluster\", rule=~\"$rule\"}[$__rate_interval])))",
              "legendFormat": "{{rule}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 24,
          "type": "timeseries",
          "title": "Replacements left",
          "description": "At 0 the rule asks for no more. One comes back when a new node of the same machine type passes, or after 24 hours.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 8,
            "x": 16,
            "y": 74
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (rule) (node_readiness_replacements_left{cluster=\"$cluster\", rule=~\"$rule\"})",
              "legendFormat": "{{rule}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "none",
              "min": 0,
              "decimals": 0,
              "custom": {
                "lineInterpolation": "stepAfter"
              }
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 16,
          "type": "row",
          "title": "Errors",
          "collapsed": false,
          "gridPos": {
            "h": 1,
            "w": 24,
            "x": 0,
            "y": 82
          },
          "panels": []
        },
        {
          "id": 17,
          "type": "timeseries",
          "title": "Rule is Ready",
          "description": "1 while the rule's Ready condition is True.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 6,
            "x": 0,
            "y": 83
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (rule) (node_readiness_rule_ready{cluster=\"$cluster\", rule=~\"$rule\"})",
              "legendFormat": "{{rule}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "none",
              "min": 0,
              "decimals": 0,
              "custom": {
                "lineInterpolation": "stepAfter"
              }
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 18,
          "type": "timeseries",
          "title": "Nodes that cannot be updated",
          "description": "The rule's status.failedNodes has the errors.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 6,
            "x": 6,
            "y": 83
          },
          "targets": [
            {
              "refId": "A",
              "expr": "max by (rule) (node_readiness_failed_nodes{cluster=\"$cluster\", rule=~\"$rule\"})",
              "legendFormat": "{{rule}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "none",
              "min": 0,
              "decimals": 0,
              "custom": {
                "lineInterpolation": "stepAfter"
              }
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 19,
          "type": "timeseries",
          "title": "Failed node updates per minute",
          "description": "Each attempt counts.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 6,
            "x": 12,
            "y": 83
          },
          "targets": [
            {
              "refId": "A",
              "expr": "60 * sum by (rule, reason) (max by (rule, reason, instance) (rate(node_readiness_failures_total{cluster=\"$cluster\", rule=~\"$rule\"}[$__rate_interval])))",
              "legendFormat": "{{rule}}: {{reason}}"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        },
        {
          "id": 20,
          "type": "timeseries",
          "title": "Other errors per minute",
          "description": "The controller's log has the causes.",
          "datasource": {
            "type": "prometheus",
            "uid": "${datasource}"
          },
          "gridPos": {
            "h": 8,
            "w": 6,
            "x": 18,
            "y": 83
          },
          "targets": [
            {
              "refId": "A",
              "expr": "60 * sum (max by (instance) (rate(controller_runtime_reconcile_errors_total{cluster=\"$cluster\", controller=\"nodereadiness-controller\"}[$__rate_interval])))",
              "legendFormat": "failed rule writes"
            },
            {
              "refId": "B",
              "expr": "60 * sum (max by (instance) (rate(node_readiness_events_dropped_total{cluster=\"$cluster\"}[$__rate_interval])))",
              "legendFormat": "dropped events"
            }
          ],
          "fieldConfig": {
            "defaults": {
              "unit": "short",
              "min": 0
            },
            "overrides": []
          },
          "options": {
            "tooltip": {
              "mode": "multi",
              "sort": "desc"
            }
          }
        }
      ]
    }
