# Replace first, evict then
# Drain node-2. The cache has one pod and its budget wants one, so a replacement starts before that pod is evicted.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  namespace: shop
  name: cache
  annotations:
    podballast.dev/surge: "true"
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app: cache }
---
apiVersion: apps/v1
kind: Deployment
metadata: { namespace: shop, name: cache }
spec:
  replicas: 1
  selector:
    matchLabels: { app: cache }
  template:
    metadata:
      labels: { app: cache }
    spec:
      containers: [{ name: app, image: "cache:1" }]
---
# What is running.
apiVersion: v1
kind: List
items:
  - { apiVersion: v1, kind: Node, metadata: { name: node-1, labels: { topology.kubernetes.io/zone: zone-a } } }
  - { apiVersion: v1, kind: Node, metadata: { name: node-2, labels: { topology.kubernetes.io/zone: zone-b } } }
  - { apiVersion: v1, kind: Node, metadata: { name: node-3, labels: { topology.kubernetes.io/zone: zone-c } } }
  - apiVersion: apps/v1
    kind: ReplicaSet
    metadata:
      namespace: shop
      name: cache-5f7c
      ownerReferences: [{ apiVersion: apps/v1, kind: Deployment, name: cache, controller: true }]
    spec:
      replicas: 1
      selector: { matchLabels: { app: cache } }
      template: { metadata: { labels: { app: cache } }, spec: { containers: [{ name: app, image: "cache:1" }] } }
  - &cache
    apiVersion: v1
    kind: Pod
    metadata: &cache-meta
      namespace: shop
      name: cache-5f7c-b7x2k
      labels: { app: cache }
      ownerReferences: [{ apiVersion: apps/v1, kind: ReplicaSet, name: cache-5f7c, controller: true }]
    spec: &cache-spec { nodeName: node-2, containers: [{ name: app, image: "cache:1" }] }
    status: { phase: Running, conditions: [{ type: Ready, status: "True" }] }
