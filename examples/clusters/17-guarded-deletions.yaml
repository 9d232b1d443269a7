# A PodDisruptionBudget that guards deletions
# Delete queue-0, then queue-1. Without the annotation, Kubernetes would check only evictions.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: shop
  name: queue
  annotations:
    podballast.dev/protect: DELETE
spec:
  selector:
    matchLabels: { app: queue }
  maxUnavailable: 1
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { namespace: shop, name: queue }
spec:
  replicas: 3
  selector:
    matchLabels: { app: queue }
  template:
    metadata:
      labels: { app: queue }
    spec:
      containers: [{ name: app, image: "queue:1" }]
---
# What is running.
apiVersion: v1
kind: List
items:
  - { apiVersion: v1, kind: Node, metadata: { name: node-1, labels: { topology.kubernetes.io/zone: zone-a } } }
  - { apiVersion: v1, kind: Node, metadata: { name: node-2, labels: { topology.kubernetes.io/zone: zone-b } } }
  - { apiVersion: v1, kind: Node, metadata: { name: node-3, labels: { topology.kubernetes.io/zone: zone-c } } }
  - &queue
    apiVersion: v1
    kind: Pod
    metadata: &queue-meta
      namespace: shop
      name: queue-0
      labels: { app: queue }
      ownerReferences: [{ apiVersion: apps/v1, kind: StatefulSet, name: queue, controller: true }]
    spec: &queue-spec { nodeName: node-1, containers: [{ name: app, image: "queue:1" }] }
    status: { phase: Running, conditions: [{ type: Ready, status: "True" }] }
  - <<: *queue
    metadata: { <<: *queue-meta, name: queue-1 }
    spec: { <<: *queue-spec, nodeName: node-2 }
  - <<: *queue
    metadata: { <<: *queue-meta, name: queue-2 }
    spec: { <<: *queue-spec, nodeName: node-3 }
