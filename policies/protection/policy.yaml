apiVersion: policies.kubewarden.io/v1
kind: ClusterAdmissionPolicy
metadata:
  name: podballast-protection
spec:
  # Where you pushed dist/policies/protection.wasm.
  module: registry://registry.example/podballast/protection:v0.3.0
  # For a trial, set `mode: monitor` and `failurePolicy: Ignore`. Kubewarden lets you change to `protect`, but not back.
  mode: protect
  mutating: false
  backgroundAudit: false
  failurePolicy: Fail
  # The first request about a namespace waits for its lists. Kubewarden denies what outlasts timeoutEvalSeconds whatever the
  # failurePolicy, so that is no shorter than the API server's own timeout.
  timeoutSeconds: 20
  timeoutEvalSeconds: 20
  settings:
    # The subject of the binding below. The policy checks its RBAC before a list, which would otherwise hang.
    serviceAccount: { namespace: kubewarden, name: policy-server }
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
    - name: did-not-inherit-the-label
      expression: request.resource.group != "" || !(request.resource.resource in ["pods", "endpoints"])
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
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podballast-protection
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podballast-protection }
subjects:
  - { kind: ServiceAccount, name: policy-server, namespace: kubewarden }
