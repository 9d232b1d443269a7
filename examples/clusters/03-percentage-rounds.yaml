# A percentage that rounds
# 70% of 3 pods rounds up to all 3, so none can be evicted. Scale api to 4, and one can.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { namespace: shop, name: api }
spec:
  minAvailable: 70%
  selector:
    matchLabels: { app: api }
---
apiVersion: apps/v1
kind: Deployment
metadata: { namespace: shop, name: api }
spec:
  replicas: 3
  selector:
    matchLabels: { app: api }
  template:
    metadata:
      labels: { app: api }
    spec:
      containers: [{ name: app, image: "api:1" }]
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
      name: api-5f7c
      ownerReferences: [{ apiVersion: apps/v1, kind: Deployment, name: api, controller: true }]
    spec:
      replicas: 3
      selector: { matchLabels: { app: api } }
      template: { metadata: { labels: { app: api } }, spec: { containers: [{ name: app, image: "api:1" }] } }
  - &api
    apiVersion: v1
    kind: Pod
    metadata: &api-meta
      namespace: shop
      name: api-5f7c-b7x2k
      labels: { app: api }
      ownerReferences: [{ apiVersion: apps/v1, kind: ReplicaSet, name: api-5f7c, controller: true }]
    spec: &api-spec { nodeName: node-1, containers: [{ name: app, image: "api:1" }] }
    status: { phase: Running, conditions: [{ type: Ready, status: "True" }] }
  - { <<: *api, metadata: { <<: *api-meta, name: api-5f7c-c4n9q }, spec: { <<: *api-spec, nodeName: node-2 } }
  - { <<: *api, metadata: { <<: *api-meta, name: api-5f7c-d8m5w }, spec: { <<: *api-spec, nodeName: node-3 } }
