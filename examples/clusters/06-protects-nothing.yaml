# A budget that protects nothing
# The selector has a typo, so every checkout pod can go at once. Evict them, then correct it.
apiVersion: policy.kruise.io/v1alpha1
kind: PodUnavailableBudget
metadata: { namespace: shop, name: checkout }
spec:
  selector:
    matchLabels: { app: check-out }
  maxUnavailable: 1
---
apiVersion: apps/v1
kind: Deployment
metadata: { namespace: shop, name: checkout }
spec:
  replicas: 4
  selector:
    matchLabels: { app: checkout }
  template:
    metadata:
      labels: { app: checkout }
    spec:
      containers: [{ name: app, image: "checkout:1" }]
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
      name: checkout-5f7c
      ownerReferences: [{ apiVersion: apps/v1, kind: Deployment, name: checkout, controller: true }]
    spec:
      replicas: 4
      selector: { matchLabels: { app: checkout } }
      template: { metadata: { labels: { app: checkout } }, spec: { containers: [{ name: app, image: "checkout:1" }] } }
  - &checkout
    apiVersion: v1
    kind: Pod
    metadata: &checkout-meta
      namespace: shop
      name: checkout-5f7c-b7x2k
      labels: { app: checkout }
      ownerReferences: [{ apiVersion: apps/v1, kind: ReplicaSet, name: checkout-5f7c, controller: true }]
    spec: &checkout-spec { nodeName: node-1, containers: [{ name: app, image: "checkout:1" }] }
    status: { phase: Running, conditions: [{ type: Ready, status: "True" }] }
  - { <<: *checkout, metadata: { <<: *checkout-meta, name: checkout-5f7c-c4n9q }, spec: { <<: *checkout-spec, nodeName: node-1 } }
  - { <<: *checkout, metadata: { <<: *checkout-meta, name: checkout-5f7c-d8m5w }, spec: { <<: *checkout-spec, nodeName: node-2 } }
  - { <<: *checkout, metadata: { <<: *checkout-meta, name: checkout-5f7c-f2t6z }, spec: { <<: *checkout-spec, nodeName: node-3 } }
