# A subset that has no nodes
# Scale batch to 4: the new pods wait for zone-d, which has no node. Step the clock 30 s and let pods turn ready.
apiVersion: apps.kruise.io/v1alpha1
kind: WorkloadSpread
metadata: { namespace: shop, name: batch }
spec:
  targetRef: { apiVersion: apps/v1, kind: Deployment, name: batch }
  scheduleStrategy:
    type: Adaptive
    adaptive: { rescheduleCriticalSeconds: 30 }
  subsets:
    - name: preferred
      maxReplicas: 4
      requiredNodeSelectorTerm:
        matchExpressions: [{ key: topology.kubernetes.io/zone, operator: In, values: [zone-d] }]
    - name: anywhere
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { namespace: shop, name: batch }
spec:
  maxUnavailable: 50%
  selector:
    matchLabels: { app: batch }
---
apiVersion: apps/v1
kind: Deployment
metadata: { namespace: shop, name: batch }
spec:
  replicas: 2
  selector:
    matchLabels: { app: batch }
  template:
    metadata:
      labels: { app: batch }
    spec:
      containers: [{ name: app, image: "batch:1" }]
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
      name: batch-5f7c
      ownerReferences: [{ apiVersion: apps/v1, kind: Deployment, name: batch, controller: true }]
    spec:
      replicas: 2
      selector: { matchLabels: { app: batch } }
      template: { metadata: { labels: { app: batch } }, spec: { containers: [{ name: app, image: "batch:1" }] } }
  - &batch
    apiVersion: v1
    kind: Pod
    metadata: &batch-meta
      namespace: shop
      name: batch-5f7c-b7x2k
      labels: { app: batch }
      ownerReferences: [{ apiVersion: apps/v1, kind: ReplicaSet, name: batch-5f7c, controller: true }]
    spec: &batch-spec { nodeName: node-1, containers: [{ name: app, image: "batch:1" }] }
    status: { phase: Running, conditions: [{ type: Ready, status: "True" }] }
  - { <<: *batch, metadata: { <<: *batch-meta, name: batch-5f7c-c4n9q }, spec: { <<: *batch-spec, nodeName: node-2 } }
