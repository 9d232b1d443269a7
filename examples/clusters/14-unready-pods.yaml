# Unready pods in a partition
# All three pods look unready. Delete ledger-0: without the annotation, a client could delete them all.
apiVersion: policy.kruise.io/v1alpha1
kind: PodUnavailableBudget
metadata:
  namespace: shop
  name: ledger
  annotations:
    podballast.dev/unready-pods: IfBudgetMet
spec:
  targetRef: { apiVersion: apps/v1, kind: StatefulSet, name: ledger }
  minAvailable: 2
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { namespace: shop, name: ledger }
spec:
  replicas: 3
  selector:
    matchLabels: { app: ledger }
  template:
    metadata:
      labels: { app: ledger }
    spec:
      containers: [{ name: app, image: "ledger:1" }]
---
# What is running.
apiVersion: v1
kind: List
items:
  - { apiVersion: v1, kind: Node, metadata: { name: node-1, labels: { topology.kubernetes.io/zone: zone-a } } }
  - { apiVersion: v1, kind: Node, metadata: { name: node-2, labels: { topology.kubernetes.io/zone: zone-b } } }
  - { apiVersion: v1, kind: Node, metadata: { name: node-3, labels: { topology.kubernetes.io/zone: zone-c } } }
  - &ledger
    apiVersion: v1
    kind: Pod
    metadata: &ledger-meta
      namespace: shop
      name: ledger-0
      labels: { app: ledger }
      ownerReferences: [{ apiVersion: apps/v1, kind: StatefulSet, name: ledger, controller: true }]
    spec: &ledger-spec { nodeName: node-1, containers: [{ name: app, image: "ledger:1" }] }
    status: { phase: Running, conditions: [{ type: Ready, status: "False" }] }
  - <<: *ledger
    metadata: { <<: *ledger-meta, name: ledger-1 }
    spec: { <<: *ledger-spec, nodeName: node-2 }
  - <<: *ledger
    metadata: { <<: *ledger-meta, name: ledger-2 }
    spec: { <<: *ledger-spec, nodeName: node-3 }
