# A drain that waits
# Drain node-1. db-2 is not ready and holds the only slot, so db-0 must wait for it.
apiVersion: policy.kruise.io/v1alpha1
kind: PodUnavailableBudget
metadata: { namespace: shop, name: db }
spec:
  targetRef: { apiVersion: apps/v1, kind: StatefulSet, name: db }
  maxUnavailable: 1
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { namespace: shop, name: db }
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: db }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { namespace: shop, name: db }
spec:
  replicas: 3
  selector:
    matchLabels: { app: db }
  template:
    metadata:
      labels: { app: db }
    spec:
      containers: [{ name: app, image: "db:1" }]
---
# What is running.
apiVersion: v1
kind: List
items:
  - { apiVersion: v1, kind: Node, metadata: { name: node-1, labels: { topology.kubernetes.io/zone: zone-a } } }
  - { apiVersion: v1, kind: Node, metadata: { name: node-2, labels: { topology.kubernetes.io/zone: zone-b } } }
  - { apiVersion: v1, kind: Node, metadata: { name: node-3, labels: { topology.kubernetes.io/zone: zone-c } } }
  - &db
    apiVersion: v1
    kind: Pod
    metadata: &db-meta
      namespace: shop
      name: db-0
      labels: { app: db }
      ownerReferences: [{ apiVersion: apps/v1, kind: StatefulSet, name: db, controller: true }]
    spec: &db-spec { nodeName: node-1, containers: [{ name: app, image: "db:1" }] }
    status: { phase: Running, conditions: [{ type: Ready, status: "True" }] }
  - { <<: *db, metadata: { <<: *db-meta, name: db-1 }, spec: { <<: *db-spec, nodeName: node-2 } }
  - <<: *db
    metadata: { <<: *db-meta, name: db-2 }
    spec: { <<: *db-spec, nodeName: node-3 }
    status: { phase: Running, conditions: [{ type: Ready, status: "False" }] }
