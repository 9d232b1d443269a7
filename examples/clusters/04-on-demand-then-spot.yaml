# On-demand, then spot
# Scale worker to 6: three pods get on-demand nodes and the rest spot. Scale it down, and spot empties first.
apiVersion: apps.kruise.io/v1alpha1
kind: WorkloadSpread
metadata: { namespace: shop, name: worker }
spec:
  targetRef: { apiVersion: apps/v1, kind: Deployment, name: worker }
  subsets:
    - name: on-demand
      maxReplicas: 3
      requiredNodeSelectorTerm:
        matchExpressions: [{ key: capacity, operator: In, values: [on-demand] }]
    - name: spot
      requiredNodeSelectorTerm:
        matchExpressions: [{ key: capacity, operator: In, values: [spot] }]
      patch:
        metadata:
          labels: { capacity: spot }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { namespace: shop, name: worker }
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: worker }
---
apiVersion: apps/v1
kind: Deployment
metadata: { namespace: shop, name: worker }
spec:
  replicas: 2
  selector:
    matchLabels: { app: worker }
  template:
    metadata:
      labels: { app: worker }
    spec:
      containers: [{ name: app, image: "worker:1" }]
---
# What is running.
apiVersion: v1
kind: List
items:
  - { apiVersion: v1, kind: Node, metadata: { name: node-1, labels: { topology.kubernetes.io/zone: zone-a, capacity: on-demand } } }
  - { apiVersion: v1, kind: Node, metadata: { name: node-2, labels: { topology.kubernetes.io/zone: zone-b, capacity: spot } } }
  - { apiVersion: v1, kind: Node, metadata: { name: node-3, labels: { topology.kubernetes.io/zone: zone-c, capacity: spot } } }
  - apiVersion: apps/v1
    kind: ReplicaSet
    metadata:
      namespace: shop
      name: worker-5f7c
      ownerReferences: [{ apiVersion: apps/v1, kind: Deployment, name: worker, controller: true }]
    spec:
      replicas: 2
      selector: { matchLabels: { app: worker } }
      template: { metadata: { labels: { app: worker } }, spec: { containers: [{ name: app, image: "worker:1" }] } }
  - &worker
    apiVersion: v1
    kind: Pod
    metadata: &worker-meta
      namespace: shop
      name: worker-5f7c-b7x2k
      labels: { app: worker }
      ownerReferences: [{ apiVersion: apps/v1, kind: ReplicaSet, name: worker-5f7c, controller: true }]
    spec: &worker-spec { nodeName: node-1, containers: [{ name: app, image: "worker:1" }] }
    status: { phase: Running, conditions: [{ type: Ready, status: "True" }] }
  - { <<: *worker, metadata: { <<: *worker-meta, name: worker-5f7c-c4n9q }, spec: { <<: *worker-spec, nodeName: node-1 } }
