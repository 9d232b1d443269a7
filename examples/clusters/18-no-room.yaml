# No room for a replacement
# Drain node-1 and take a step: the replacement is pending. Choose it to see why, then add the spare node.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { namespace: shop, name: search }
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app: search }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { namespace: shop, name: search }
spec:
  replicas: 4
  selector:
    matchLabels: { app: search }
  template:
    metadata:
      labels: { app: search }
    spec:
      containers: [{ name: app, image: "search:1", resources: { requests: { cpu: 1800m, memory: 4Gi } } }]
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
  - { <<: *node, metadata: { name: node-3, labels: { topology.kubernetes.io/zone: zone-c } }, spec: { taints: [{ key: gpu, effect: NoSchedule }] } }
  - &search
    apiVersion: v1
    kind: Pod
    metadata: &search-meta
      namespace: shop
      name: search-0
      labels: { app: search }
      ownerReferences: [{ apiVersion: apps/v1, kind: StatefulSet, name: search, controller: true }]
    spec: &search-spec
      nodeName: node-1
      containers: [{ name: app, image: "search:1", resources: { requests: { cpu: 1800m, memory: 4Gi } } }]
    status: { phase: Running, conditions: [{ type: Ready, status: "True" }] }
  - { <<: *search, metadata: { <<: *search-meta, name: search-1 }, spec: { <<: *search-spec, nodeName: node-1 } }
  - { <<: *search, metadata: { <<: *search-meta, name: search-2 }, spec: { <<: *search-spec, nodeName: node-2 } }
  - { <<: *search, metadata: { <<: *search-meta, name: search-3 }, spec: { <<: *search-spec, nodeName: node-2 } }
