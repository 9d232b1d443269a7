# The loss of a zone
# Choose zone-a, and ask what happens if it is lost. No budget helps: ledger can run nowhere else.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { namespace: shop, name: ledger }
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app: ledger }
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
apiVersion: apps/v1
kind: StatefulSet
metadata: { namespace: shop, name: ledger }
spec:
  replicas: 2
  selector:
    matchLabels: { app: ledger }
  template:
    metadata:
      labels: { app: ledger }
    spec:
      nodeSelector: { topology.kubernetes.io/zone: zone-a }
      containers: [{ name: app, image: "ledger:1", resources: { requests: { cpu: 1, memory: 6Gi } } }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { namespace: shop, name: web }
spec:
  replicas: 3
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      containers: [{ name: app, image: "web:1", resources: { requests: { cpu: 500m, memory: 1Gi } } }]
---
# What is running.
apiVersion: v1
kind: List
items:
  - &node
    apiVersion: v1
    kind: Node
    metadata: { name: node-1, labels: { topology.kubernetes.io/zone: zone-a } }
    status: { allocatable: { cpu: 4, memory: 16Gi, pods: 110 } }
  - { <<: *node, metadata: { name: node-2, labels: { topology.kubernetes.io/zone: zone-b } } }
  - { <<: *node, metadata: { name: node-3, labels: { topology.kubernetes.io/zone: zone-c } } }
  - { <<: *node, metadata: { name: node-4, labels: { topology.kubernetes.io/zone: zone-a } } }
  - &ledger
    apiVersion: v1
    kind: Pod
    metadata: &ledger-meta
      namespace: shop
      name: ledger-0
      labels: { app: ledger }
      ownerReferences: [{ apiVersion: apps/v1, kind: StatefulSet, name: ledger, controller: true }]
    spec: &ledger-spec
      nodeName: node-1
      nodeSelector: { topology.kubernetes.io/zone: zone-a }
      containers: [{ name: app, image: "ledger:1", resources: { requests: { cpu: 1, memory: 6Gi } } }]
    status: { phase: Running, conditions: [{ type: Ready, status: "True" }] }
  - { <<: *ledger, metadata: { <<: *ledger-meta, name: ledger-1 }, spec: { <<: *ledger-spec, nodeName: node-4 } }
  - &web
    apiVersion: v1
    kind: Pod
    metadata: &web-meta
      namespace: shop
      name: web-0
      labels: { app: web }
      ownerReferences: [{ apiVersion: apps/v1, kind: StatefulSet, name: web, controller: true }]
    spec: &web-spec
      nodeName: node-1
      containers: [{ name: app, image: "web:1", resources: { requests: { cpu: 500m, memory: 1Gi } } }]
    status: { phase: Running, conditions: [{ type: Ready, status: "True" }] }
  - { <<: *web, metadata: { <<: *web-meta, name: web-1 }, spec: { <<: *web-spec, nodeName: node-2 } }
  - { <<: *web, metadata: { <<: *web-meta, name: web-2 }, spec: { <<: *web-spec, nodeName: node-3 } }
