# A Grafana dashboard. The chart turns it into JSON.
title: podballast
uid: podballast
schemaVersion: 39
time: { from: now-3h, to: now }
templating:
  list: [{ name: datasource, type: datasource, query: prometheus }]
panels:
  - title: Refusals, by budget
    type: timeseries
    datasource: { uid: $datasource }
    gridPos: { x: 0, "y": 0, w: 12, h: 8 }
    fieldConfig: { defaults: { unit: reqps } }
    targets:
      - refId: A
        expr: sum by (namespace, name) (rate(podballast_budget_refusals_total[5m])) > 0
        legendFormat: "{{namespace}}/{{name}}"
  - title: Time without a slot
    type: timeseries
    datasource: { uid: $datasource }
    gridPos: { x: 12, "y": 0, w: 12, h: 8 }
    fieldConfig: { defaults: { unit: s } }
    targets:
      - refId: A
        expr: min by (namespace, name) (podballast_budget_blocked_seconds) > 0
        legendFormat: "{{namespace}}/{{name}}"
  - title: Slots
    type: timeseries
    datasource: { uid: $datasource }
    gridPos: { x: 0, "y": 8, w: 12, h: 8 }
    fieldConfig: { defaults: { unit: short } }
    targets:
      - refId: A
        expr: min by (namespace, name) (podballast_budget_slots)
        legendFormat: "{{namespace}}/{{name}}"
  - title: Available pods, beyond those that must be
    type: timeseries
    datasource: { uid: $datasource }
    gridPos: { x: 12, "y": 8, w: 12, h: 8 }
    fieldConfig: { defaults: { unit: short } }
    targets:
      - refId: A
        expr: min by (namespace, name) (podballast_budget_available_pods - podballast_budget_desired_pods)
        legendFormat: "{{namespace}}/{{name}}"
  - title: Pods, by subset
    type: timeseries
    datasource: { uid: $datasource }
    gridPos: { x: 0, "y": 16, w: 12, h: 8 }
    fieldConfig: { defaults: { unit: short } }
    targets:
      - refId: A
        expr: max by (namespace, name, subset) (podballast_spread_subset_pods)
        legendFormat: "{{namespace}}/{{name}} {{subset}}"
  - title: Pods that found no room
    type: timeseries
    datasource: { uid: $datasource }
    gridPos: { x: 12, "y": 16, w: 12, h: 8 }
    fieldConfig: { defaults: { unit: short } }
    targets:
      - refId: A
        expr: sum by (namespace, name) (increase(podballast_spread_unplaced_pods_total[5m])) > 0
        legendFormat: "{{namespace}}/{{name}}"
  - title: Decisions
    type: timeseries
    datasource: { uid: $datasource }
    gridPos: { x: 0, "y": 24, w: 12, h: 8 }
    fieldConfig: { defaults: { unit: reqps } }
    targets:
      - refId: A
        expr: sum by (mode, reason) (rate(podballast_decisions_total[5m]))
        legendFormat: "{{mode}} {{reason}}"
  - title: Time to answer, 99th percentile
    type: timeseries
    datasource: { uid: $datasource }
    gridPos: { x: 12, "y": 24, w: 12, h: 8 }
    fieldConfig: { defaults: { unit: s } }
    targets:
      - refId: A
        expr: histogram_quantile(0.99, sum by (le) (rate(podballast_decision_seconds_bucket[5m])))
        legendFormat: "all replicas"
