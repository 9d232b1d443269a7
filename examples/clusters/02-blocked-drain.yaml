# A blocked drain
# Drain node-2. The cache has one pod and its budget wants one, so that pod can never leave. Make the fix.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { namespace: shop, name: cache }
spec:
  minAvailable: 1
  selector:
    matchLabels: { app: cache }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { namespace: shop, name: web }
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: web }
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
apiVersion: apps/v1
kind: Deployment
metadata: { namespace: shop, name: web }
spec:
  replicas: 4
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      containers: [{ name: app, image: "web:1" }]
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
  - apiVersion: apps/v1
    kind: ReplicaSet
    metadata:
      namespace: shop
      name: web-5f7c
      ownerReferences: [{ apiVersion: apps/v1, kind: Deployment, name: web, controller: true }]
    spec:
      replicas: 4
      selector: { matchLabels: { app: web } }
      template: { metadata: { labels: { app: web } }, spec: { containers: [{ name: app, image: "web:1" }] } }
  - &web
    apiVersion: v1
    kind: Pod
    metadata: &web-meta
      namespace: shop
      name: web-5f7c-b7x2k
      labels: { app: web }
      ownerReferences: [{ apiVersion: apps/v1, kind: ReplicaSet, name: web-5f7c, controller: true }]
    spec: &web-spec { nodeName: node-1, containers: [{ name: app, image: "web:1" }] }
    status: { phase: Running, conditions: [{ type: Ready, status: "True" }] }
  - { <<: *web, metadata: { <<: *web-meta, name: web-5f7c-c4n9q }, spec: { <<: *web-spec, nodeName: node-2 } }
  - { <<: *web, metadata: { <<: *web-meta, name: web-5f7c-d8m5w }, spec: { <<: *web-spec, nodeName: node-2 } }
  - { <<: *web, metadata: { <<: *web-meta, name: web-5f7c-f2t6z }, spec: { <<: *web-spec, nodeName: node-3 } }
