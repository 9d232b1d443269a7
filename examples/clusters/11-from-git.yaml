# Manifests from git
# The text has no pods, so the autoscaler's minimum is made. Lint sees that it leaves the budget no slot.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { namespace: shop, name: api }
spec:
  minAvailable: 2
  selector:
    matchLabels: { app: api }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: { namespace: shop, name: api }
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: api }
  minReplicas: 2
  maxReplicas: 10
---
apiVersion: apps/v1
kind: Deployment
metadata: { namespace: shop, name: api }
spec:
  selector:
    matchLabels: { app: api }
  template:
    metadata:
      labels: { app: api }
    spec:
      containers: [{ name: app, image: "api:1" }]
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    policy.kruise.io/deletion-protection: Always
