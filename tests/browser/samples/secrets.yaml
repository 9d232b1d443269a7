# A secret in every place where people keep one. The database's password is hunter2.
apiVersion: v1
kind: List
items:
  - apiVersion: apps.kruise.io/v1beta1
    kind: CloneSet
    metadata:
      name: game
      uid: game
      annotations:
        example.com/hunter2: hunter2
        kubectl.kubernetes.io/last-applied-configuration: '{"spec":{"token":"hunter2"}}'
    spec:
      replicas: 1
      selector: { matchLabels: { app: game } }
      updateStrategy: { type: RollingUpdate, rollingUpdate: { podUpdatePolicy: InPlaceIfPossible } }
      template: &new
        metadata:
          labels: { app: game }
          annotations: { vault.example.com/hunter2: hunter2 }
        spec:
          containers:
            - name: app
              image: game:1 # hunter2
              command: [game, --password=hunter2]
              env: [{ name: hunter2, value: hunter3 }]
              livenessProbe: &probe
                httpGet: { port: 47110815, path: /?key=hunter2, httpHeaders: [{ name: Authorization, value: hunter2 }] }
          volumes: &volumes
            - { name: keys, csi: { driver: example.com, volumeAttributes: { hunter2: hunter2 } } }
    status: { currentRevision: game-old, updateRevision: game-new }
  - apiVersion: apps/v1
    kind: ControllerRevision
    metadata: { name: game-new }
    data: { spec: { template: *new } }
  - apiVersion: apps/v1
    kind: ControllerRevision
    metadata: { name: game-old }
    data:
      spec:
        template:
          spec: &old
            containers:
              - name: app
                image: game:1
                command: [game, --password=hunter2]
                env: [{ name: hunter2, value: hunter2 }]
                livenessProbe: *probe
            volumes: *volumes
  - apiVersion: v1
    kind: Pod
    metadata:
      name: game-a
      labels: { app: game, controller-revision-hash: game-old }
      annotations:
        apps.kruise.io/inplace-update-state: '{"revision":"hunter2","lastContainerStatuses":{}}'
        kruise.io/sidecarset-hash: hunter2
      ownerReferences: [{ apiVersion: apps.kruise.io/v1beta1, kind: CloneSet, name: game, uid: game, controller: true }]
    spec:
      <<: *old
      nodeName: node-1
    status:
      phase: Running
      message: hunter2
      conditions: [{ type: Ready, status: 'True', message: hunter2 }]
---
apiVersion: v1
kind: Node
metadata: { name: node-1, annotations: { example.com/join-token: hunter2 } }
spec: { providerID: hunter2 }
---
apiVersion: apps.kruise.io/v1beta1
kind: WorkloadSpread
metadata: { name: game }
spec:
  targetRef: { apiVersion: apps.kruise.io/v1beta1, kind: CloneSet, name: game }
  subsets:
    - name: all
      patch:
        spec:
          containers: [{ name: app, args: [hunter2], env: [{ name: TOKEN, value: hunter2 }] }]
---
apiVersion: v1
kind: Secret
metadata: { name: hunter2 }
stringData: { key: hunter2 }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: settings }
data: { url: 'postgres://game:hunter2@db' }
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: { name: db }
spec:
  values: { auth: { password: hunter2 } }
  template: { data: { hunter2: hunter2 } }
---
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
metadata: { name: shop }
secretGenerator: [{ name: db, literals: [password=hunter2] }]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: { name: example }
webhooks: [{ name: a.example.com, clientConfig: { url: 'https://example.com/hunter2' } }]
---
password: hunter2
