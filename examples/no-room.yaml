# A pod that fits nowhere: one node is cordoned, one has its sibling, and the third has too little CPU.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: { name: node-1, labels: { kubernetes.io/hostname: node-1 } }
    spec: { unschedulable: true }
    status: { allocatable: { cpu: "8", memory: 32Gi, pods: "110" } }
  - apiVersion: v1
    kind: Node
    metadata: { name: node-2, labels: { kubernetes.io/hostname: node-2 } }
    status: { allocatable: { cpu: "8", memory: 32Gi, pods: "110" } }
  - apiVersion: v1
    kind: Node
    metadata: { name: node-3, labels: { kubernetes.io/hostname: node-3 } }
    status: { allocatable: { cpu: "2", memory: 8Gi, pods: "110" } }
  - apiVersion: v1
    kind: Pod
    metadata: { namespace: shop, name: search-0, labels: { app: search } }
    spec: &search
      containers: [{ name: app, image: "search:1", resources: { requests: { cpu: "3" } } }]
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - { labelSelector: { matchLabels: { app: search } }, topologyKey: kubernetes.io/hostname }
    status: { phase: Pending }
  - apiVersion: v1
    kind: Pod
    metadata: { namespace: shop, name: search-1, labels: { app: search } }
    spec: { <<: *search, nodeName: node-2 }
    status: { phase: Running }
