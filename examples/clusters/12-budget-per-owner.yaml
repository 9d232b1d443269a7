# A budget for each owner
# Evict carts-0 and users-0: each StatefulSet has a slot of its own. orders has a pod down, so it has none.
apiVersion: policy.kruise.io/v1alpha1
kind: PodUnavailableBudget
metadata:
  namespace: shop
  name: databases
  annotations:
    podballast.dev/budget-per: owner
spec:
  minAvailable: 2
  selector:
    matchLabels: { tier: db }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { namespace: shop, name: carts }
spec:
  replicas: 3
  selector:
    matchLabels: { app: carts, tier: db }
  template:
    metadata:
      labels: { app: carts, tier: db }
    spec:
      containers: [{ name: app, image: "carts:1" }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { namespace: shop, name: orders }
spec:
  replicas: 3
  selector:
    matchLabels: { app: orders, tier: db }
  template:
    metadata:
      labels: { app: orders, tier: db }
    spec:
      containers: [{ name: app, image: "orders:1" }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { namespace: shop, name: users }
spec:
  replicas: 3
  selector:
    matchLabels: { app: users, tier: db }
  template:
    metadata:
      labels: { app: users, tier: db }
    spec:
      containers: [{ name: app, image: "users:1" }]
---
# What is running.
apiVersion: v1
kind: List
items:
  - { apiVersion: v1, kind: Node, metadata: { name: node-1, labels: { topology.kubernetes.io/zone: zone-a } } }
  - { apiVersion: v1, kind: Node, metadata: { name: node-2, labels: { topology.kubernetes.io/zone: zone-b } } }
  - { apiVersion: v1, kind: Node, metadata: { name: node-3, labels: { topology.kubernetes.io/zone: zone-c } } }
  - &carts
    apiVersion: v1
    kind: Pod
    metadata: &carts-meta
      namespace: shop
      name: carts-0
      labels: { app: carts, tier: db }
      ownerReferences: [{ apiVersion: apps/v1, kind: StatefulSet, name: carts, controller: true }]
    spec: &carts-spec { nodeName: node-1, containers: [{ name: app, image: "carts:1" }] }
    status: { phase: Running, conditions: [{ type: Ready, status: "True" }] }
  - <<: *carts
    metadata: { <<: *carts-meta, name: carts-1 }
    spec: { <<: *carts-spec, nodeName: node-2 }
  - <<: *carts
    metadata: { <<: *carts-meta, name: carts-2 }
    spec: { <<: *carts-spec, nodeName: node-3 }
  - &orders
    apiVersion: v1
    kind: Pod
    metadata: &orders-meta
      namespace: shop
      name: orders-0
      labels: { app: orders, tier: db }
      ownerReferences: [{ apiVersion: apps/v1, kind: StatefulSet, name: orders, controller: true }]
    spec: &orders-spec { nodeName: node-1, containers: [{ name: app, image: "orders:1" }] }
    status: { phase: Running, conditions: [{ type: Ready, status: "True" }] }
  - <<: *orders
    metadata: { <<: *orders-meta, name: orders-1 }
    spec: { <<: *orders-spec, nodeName: node-2 }
  - <<: *orders
    metadata: { <<: *orders-meta, name: orders-2 }
    spec: { <<: *orders-spec, nodeName: node-3 }
    status: { phase: Running, conditions: [{ type: Ready, status: "False" }] }
  - &users
    apiVersion: v1
    kind: Pod
    metadata: &users-meta
      namespace: shop
      name: users-0
      labels: { app: users, tier: db }
      ownerReferences: [{ apiVersion: apps/v1, kind: StatefulSet, name: users, controller: true }]
    spec: &users-spec { nodeName: node-1, containers: [{ name: app, image: "users:1" }] }
    status: { phase: Running, conditions: [{ type: Ready, status: "True" }] }
  - <<: *users
    metadata: { <<: *users-meta, name: users-1 }
    spec: { <<: *users-spec, nodeName: node-2 }
  - <<: *users
    metadata: { <<: *users-meta, name: users-2 }
    spec: { <<: *users-spec, nodeName: node-3 }
