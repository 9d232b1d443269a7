apiVersion: policies.kubewarden.io/v1
kind: ClusterAdmissionPolicy
metadata:
  name: podballast-protection
spec:
  # Where you pushed dist/policies/protection.wasm.
  module: registry://registry.example/podballast/protection:v0.3.0
  # Start with `monitor` to log what would happen; Kubewarden lets you change it to `protect`, but not back.
  mode: protect
  mutating: false
  backgroundAudit: false
  failurePolicy: Fail
  settings: {}
  rules:
    - apiGroups: ["*"]
      apiVersions: ["*"]
      resources: ["*"]
      operations: [DELETE]
  # The policy server must never stand in the way of its own pods, or of the cluster's.
  namespaceSelector:
    matchExpressions:
      - { key: kubernetes.io/metadata.name, operator: NotIn, values: [kubewarden, kube-system] }
  objectSelector:
    matchExpressions:
      - { key: policy.kruise.io/delete-protection, operator: Exists }
  matchConditions:
    - name: not-terminating
      expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
  contextAwareResources:
    - { apiVersion: v1, kind: Pod }
    - { apiVersion: v1, kind: PersistentVolumeClaim }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podballast-protection
rules:
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podballast-protection
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podballast-protection }
subjects:
  - { kind: ServiceAccount, name: policy-server, namespace: kubewarden }
