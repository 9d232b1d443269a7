# One zone at a time
# ingest-0 is down in zone-a. Evict ingest-1 in zone-b, which must wait, and then ingest-3 in zone-a.
apiVersion: policy.kruise.io/v1alpha1
kind: PodUnavailableBudget
metadata:
  namespace: shop
  name: ingest
  annotations:
    podballast.dev/one-at-a-time: topology.kubernetes.io/zone
spec:
  targetRef: { apiVersion: apps/v1, kind: StatefulSet, name: ingest }
  maxUnavailable: 2
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { namespace: shop, name: ingest }
spec:
  replicas: 6
  selector:
    matchLabels: { app: ingest }
  template:
    metadata:
      labels: { app: ingest }
    spec:
      containers: [{ name: app, image: "ingest:1" }]
---
# What is running.
apiVersion: v1
kind: List
items:
  - { apiVersion: v1, kind: Node, metadata: { name: node-1, labels: { topology.kubernetes.io/zone: zone-a } } }
  - { apiVersion: v1, kind: Node, metadata: { name: node-2, labels: { topology.kubernetes.io/zone: zone-b } } }
  - { apiVersion: v1, kind: Node, metadata: { name: node-3, labels: { topology.kubernetes.io/zone: zone-c } } }
  - &ingest
    apiVersion: v1
    kind: Pod
    metadata: &ingest-meta
      namespace: shop
      name: ingest-0
      labels: { app: ingest }
      ownerReferences: [{ apiVersion: apps/v1, kind: StatefulSet, name: ingest, controller: true }]
    spec: &ingest-spec { nodeName: node-1, containers: [{ name: app, image: "ingest:1" }] }
    status: { phase: Running, conditions: [{ type: Ready, status: "False" }] }
  - <<: *ingest
    metadata: { <<: *ingest-meta, name: ingest-1 }
    spec: { <<: *ingest-spec, nodeName: node-2 }
    status: { phase: Running, conditions: [{ type: Ready, status: "True" }] }
  - <<: *ingest
    metadata: { <<: *ingest-meta, name: ingest-2 }
    spec: { <<: *ingest-spec, nodeName: node-3 }
    status: { phase: Running, conditions: [{ type: Ready, status: "True" }] }
  - <<: *ingest
    metadata: { <<: *ingest-meta, name: ingest-3 }
    spec: { <<: *ingest-spec, nodeName: node-1 }
    status: { phase: Running, conditions: [{ type: Ready, status: "True" }] }
  - <<: *ingest
    metadata: { <<: *ingest-meta, name: ingest-4 }
    spec: { <<: *ingest-spec, nodeName: node-2 }
    status: { phase: Running, conditions: [{ type: Ready, status: "True" }] }
  - <<: *ingest
    metadata: { <<: *ingest-meta, name: ingest-5 }
    spec: { <<: *ingest-spec, nodeName: node-3 }
    status: { phase: Running, conditions: [{ type: Ready, status: "True" }] }
