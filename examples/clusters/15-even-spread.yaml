# An even spread
# Scale api to 9, and back to 3: the zones stay level at every size.
apiVersion: apps.kruise.io/v1alpha1
kind: WorkloadSpread
metadata:
  namespace: shop
  name: api
  annotations:
    podballast.dev/fill: Even
spec:
  targetRef: { apiVersion: apps/v1, kind: ReplicaSet, name: api }
  subsets:
    - name: a
      maxReplicas: 34%
      requiredNodeSelectorTerm:
        matchExpressions: [{ key: topology.kubernetes.io/zone, operator: In, values: [zone-a] }]
    - name: b
      maxReplicas: 33%
      requiredNodeSelectorTerm:
        matchExpressions: [{ key: topology.kubernetes.io/zone, operator: In, values: [zone-b] }]
    - name: c
      maxReplicas: 33%
      requiredNodeSelectorTerm:
        matchExpressions: [{ key: topology.kubernetes.io/zone, operator: In, values: [zone-c] }]
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: { namespace: shop, name: api }
spec:
  replicas: 3
  selector:
    matchLabels: { app: api }
  template:
    metadata:
      labels: { app: api }
    spec:
      containers: [{ name: app, image: "api:1" }]
---
# What is running.
apiVersion: v1
kind: List
items:
  - { apiVersion: v1, kind: Node, metadata: { name: node-1, labels: { topology.kubernetes.io/zone: zone-a } } }
  - { apiVersion: v1, kind: Node, metadata: { name: node-2, labels: { topology.kubernetes.io/zone: zone-b } } }
  - { apiVersion: v1, kind: Node, metadata: { name: node-3, labels: { topology.kubernetes.io/zone: zone-c } } }
  - &api
    apiVersion: v1
    kind: Pod
    metadata: &api-meta
      namespace: shop
      name: api-0
      labels: { app: api }
      annotations: { apps.kruise.io/matched-workloadspread: '{"name":"api","subset":"a"}' }
      ownerReferences: [{ apiVersion: apps/v1, kind: ReplicaSet, name: api, controller: true }]
    spec: &api-spec { nodeName: node-1, containers: [{ name: app, image: "api:1" }] }
    status: { phase: Running, conditions: [{ type: Ready, status: "True" }] }
  - <<: *api
    metadata: { <<: *api-meta, name: api-1, annotations: { apps.kruise.io/matched-workloadspread: '{"name":"api","subset":"b"}' } }
    spec: { <<: *api-spec, nodeName: node-2 }
  - <<: *api
    metadata: { <<: *api-meta, name: api-2, annotations: { apps.kruise.io/matched-workloadspread: '{"name":"api","subset":"c"}' } }
    spec: { <<: *api-spec, nodeName: node-3 }
