apiVersion: policies.kubewarden.io/v1
kind: ClusterAdmissionPolicy
metadata:
  name: podballast-spread
spec:
  # Where you pushed dist/policies/spread.wasm.
  module: registry://registry.example/podballast/spread:v0.3.0
  # For a trial, set `mode: monitor`. Kubewarden lets you change to `protect`, but not back.
  mode: protect
  mutating: true
  backgroundAudit: false
  # A pod that cannot be placed is still created.
  failurePolicy: Ignore
  # The first request about a namespace waits for its lists. Kubewarden denies what outlasts timeoutEvalSeconds whatever the
  # failurePolicy, so that is no shorter than the API server's own timeout.
  timeoutSeconds: 20
  timeoutEvalSeconds: 20
  settings:
    # The subject of the binding below. The policy checks its RBAC before a list, which would otherwise hang.
    serviceAccount: { namespace: kubewarden, name: policy-server }
  rules:
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [pods]
      operations: [CREATE]
    - apiGroups: [apps.kruise.io]
      apiVersions: [v1alpha1, v1beta1]
      resources: [workloadspreads]
      operations: [CREATE, UPDATE]
  # The policy server must never stand in the way of its own pods, or of the cluster's.
  namespaceSelector:
    matchExpressions:
      - { key: kubernetes.io/metadata.name, operator: NotIn, values: [kubewarden, kube-system] }
  matchConditions:
    - name: not-terminating
      expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
  contextAwareResources:
    - { apiVersion: v1, kind: Pod }
    - { apiVersion: v1, kind: Node }
    - { apiVersion: apps.kruise.io/v1beta1, kind: WorkloadSpread }
    - { apiVersion: apps.kruise.io/v1alpha1, kind: WorkloadSpread }
    - { apiVersion: apps/v1, kind: Deployment }
    - { apiVersion: apps/v1, kind: ReplicaSet }
    - { apiVersion: apps/v1, kind: StatefulSet }
    - { apiVersion: batch/v1, kind: Job }
    - { apiVersion: apps.kruise.io/v1beta1, kind: CloneSet }
    - { apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet }
    - { apiVersion: apps.kruise.io/v1beta1, kind: StatefulSet }
    - { apiVersion: apps.kruise.io/v1alpha1, kind: StatefulSet }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podballast-spread
rules:
  - apiGroups: [""]
    resources: [pods, nodes]
    verbs: [get, list, watch]
  - apiGroups: [apps.kruise.io]
    resources: [workloadspreads, clonesets, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podballast-spread
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podballast-spread }
subjects:
  - { kind: ServiceAccount, name: policy-server, namespace: kubewarden }
