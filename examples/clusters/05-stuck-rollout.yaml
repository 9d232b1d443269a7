# A stuck rollout
# Choose game and play its rollout. Its first updated pod is not ready and fills maxUnavailable; let it turn ready.
apiVersion: apps.kruise.io/v1alpha1
kind: CloneSet
metadata: { namespace: shop, name: game }
spec:
  replicas: 5
  updateStrategy: { type: InPlaceIfPossible, maxUnavailable: 1 }
  selector:
    matchLabels: { app: game }
  template:
    metadata:
      labels: { app: game }
    spec:
      containers: [{ name: app, image: "game:2" }]
status: { currentRevision: game-v1, updateRevision: game-v2 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { namespace: shop, name: game }
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: game }
---
# What is running.
apiVersion: v1
kind: List
items:
  - { apiVersion: v1, kind: Node, metadata: { name: node-1, labels: { topology.kubernetes.io/zone: zone-a } } }
  - { apiVersion: v1, kind: Node, metadata: { name: node-2, labels: { topology.kubernetes.io/zone: zone-b } } }
  - { apiVersion: v1, kind: Node, metadata: { name: node-3, labels: { topology.kubernetes.io/zone: zone-c } } }
  - apiVersion: apps/v1
    kind: ControllerRevision
    metadata: { namespace: shop, name: game-v1 }
    data: { spec: { template: { metadata: { labels: { app: game } }, spec: { containers: [{ name: app, image: "game:1" }] } } } }
  - apiVersion: apps/v1
    kind: ControllerRevision
    metadata: { namespace: shop, name: game-v2 }
    data: { spec: { template: { metadata: { labels: { app: game } }, spec: { containers: [{ name: app, image: "game:2" }] } } } }
  - &game
    apiVersion: v1
    kind: Pod
    metadata: &game-meta
      namespace: shop
      name: game-b7x2k
      labels: { app: game, controller-revision-hash: game-v1 }
      ownerReferences: [{ apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet, name: game, controller: true }]
    spec: &game-spec { nodeName: node-1, containers: [{ name: app, image: "game:1" }] }
    status: { phase: Running, conditions: [{ type: Ready, status: "True" }] }
  - { <<: *game, metadata: { <<: *game-meta, name: game-c4n9q }, spec: { <<: *game-spec, nodeName: node-2 } }
  - { <<: *game, metadata: { <<: *game-meta, name: game-d8m5w }, spec: { <<: *game-spec, nodeName: node-3 } }
  - { <<: *game, metadata: { <<: *game-meta, name: game-f2t6z }, spec: { <<: *game-spec, nodeName: node-1 } }
  - <<: *game
    metadata: { <<: *game-meta, name: game-g9v4h, labels: { app: game, controller-revision-hash: game-v2 } }
    spec: { <<: *game-spec, nodeName: node-2 }
    status: { phase: Running, conditions: [{ type: Ready, status: "False" }] }
