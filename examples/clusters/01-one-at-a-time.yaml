# One pod at a time
# Evict a web pod, then another: the second is refused until the first one's replacement is ready.
apiVersion: policy.kruise.io/v1alpha1
kind: PodUnavailableBudget
metadata: { namespace: shop, name: web }
spec:
  targetRef: { apiVersion: apps/v1, kind: Deployment, name: web }
  maxUnavailable: 1
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { namespace: shop, name: web }
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app: web }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { namespace: shop, name: db }
spec:
  minAvailable: 2
  unhealthyPodEvictionPolicy: IfHealthyBudget
  selector:
    matchLabels: { app: db }
---
apiVersion: apps/v1
kind: Deployment
metadata: { namespace: shop, name: web }
spec:
  replicas: 8
  strategy:
    rollingUpdate: { maxUnavailable: 1 }
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      containers: [{ name: app, image: "web:1" }]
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
  - { apiVersion: v1, kind: Node, metadata: { name: node-4, labels: { topology.kubernetes.io/zone: zone-a } } }
  - { apiVersion: v1, kind: Node, metadata: { name: node-5, labels: { topology.kubernetes.io/zone: zone-b } } }
  - { apiVersion: v1, kind: Node, metadata: { name: node-6, labels: { topology.kubernetes.io/zone: zone-c } } }
  - apiVersion: apps/v1
    kind: ReplicaSet
    metadata:
      namespace: shop
      name: web-5f7c
      ownerReferences: [{ apiVersion: apps/v1, kind: Deployment, name: web, controller: true }]
    spec:
      replicas: 8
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
  - { <<: *web, metadata: { <<: *web-meta, name: web-5f7c-c4n9q }, spec: { <<: *web-spec, nodeName: node-1 } }
  - { <<: *web, metadata: { <<: *web-meta, name: web-5f7c-d8m5w }, spec: { <<: *web-spec, nodeName: node-2 } }
  - { <<: *web, metadata: { <<: *web-meta, name: web-5f7c-f2t6z }, spec: { <<: *web-spec, nodeName: node-3 } }
  - { <<: *web, metadata: { <<: *web-meta, name: web-5f7c-g9v4h }, spec: { <<: *web-spec, nodeName: node-4 } }
  - { <<: *web, metadata: { <<: *web-meta, name: web-5f7c-j5r7l }, spec: { <<: *web-spec, nodeName: node-5 } }
  - { <<: *web, metadata: { <<: *web-meta, name: web-5f7c-k6p8s }, spec: { <<: *web-spec, nodeName: node-5 } }
  - { <<: *web, metadata: { <<: *web-meta, name: web-5f7c-m3w2d }, spec: { <<: *web-spec, nodeName: node-6 } }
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
  - { <<: *db, metadata: { <<: *db-meta, name: db-2 }, spec: { <<: *db-spec, nodeName: node-3 } }
