# Spot first, with a minimum on demand
# Scale batch to 5, and then to 1: new pods go to spot, and the on-demand pod is the last to go.
apiVersion: apps.kruise.io/v1alpha1
kind: WorkloadSpread
metadata:
  namespace: shop
  name: batch
  annotations:
    podballast.dev/min-replicas: on-demand=1
spec:
  targetRef: { apiVersion: apps/v1, kind: ReplicaSet, name: batch }
  subsets:
    - name: spot
      maxReplicas: 10
      requiredNodeSelectorTerm:
        matchExpressions: [{ key: capacity, operator: In, values: [spot] }]
    - name: on-demand
      requiredNodeSelectorTerm:
        matchExpressions: [{ key: capacity, operator: In, values: [on-demand] }]
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: { namespace: shop, name: batch }
spec:
  replicas: 2
  selector:
    matchLabels: { app: batch }
  template:
    metadata:
      labels: { app: batch }
    spec:
      containers: [{ name: app, image: "batch:1" }]
---
# What is running.
apiVersion: v1
kind: List
items:
  - { apiVersion: v1, kind: Node, metadata: { name: node-1, labels: { topology.kubernetes.io/zone: zone-a, capacity: on-demand } } }
  - { apiVersion: v1, kind: Node, metadata: { name: node-2, labels: { topology.kubernetes.io/zone: zone-b, capacity: spot } } }
  - &batch
    apiVersion: v1
    kind: Pod
    metadata: &batch-meta
      namespace: shop
      name: batch-0
      labels: { app: batch }
      annotations: { apps.kruise.io/matched-workloadspread: '{"name":"batch","subset":"on-demand"}' }
      ownerReferences: [{ apiVersion: apps/v1, kind: ReplicaSet, name: batch, controller: true }]
    spec: &batch-spec { nodeName: node-1, containers: [{ name: app, image: "batch:1" }] }
    status: { phase: Running, conditions: [{ type: Ready, status: "True" }] }
  - <<: *batch
    metadata: { <<: *batch-meta, name: batch-1, annotations: { apps.kruise.io/matched-workloadspread: '{"name":"batch","subset":"spot"}' } }
    spec: { <<: *batch-spec, nodeName: node-2 }
