apiVersion: policies.kubewarden.io/v1
kind: ClusterAdmissionPolicy
metadata:
  name: podballast-budget
spec:
  # Where you pushed dist/policies/budget.wasm.
  module: registry://registry.example/podballast/budget:v0.3.0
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
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [pods]
      operations: [DELETE, UPDATE]
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [pods/eviction]
      operations: [CREATE]
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [pods/resize]
      operations: [UPDATE]
    # The module's metadata leaves this out. Without the match conditions below, it would catch every write of every kubelet.
    - apiGroups: [""]
      apiVersions: [v1]
      resources: [pods/status]
      operations: [UPDATE]
    - apiGroups: [policy.kruise.io]
      apiVersions: [v1alpha1, v1beta1]
      resources: [podunavailablebudgets]
      operations: [CREATE, UPDATE]
  # The policy server must never stand in the way of its own pods, or of the cluster's.
  namespaceSelector:
    matchExpressions:
      - { key: kubernetes.io/metadata.name, operator: NotIn, values: [kubewarden, kube-system] }
  matchConditions:
    - name: not-terminating
      expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
    - name: not-finished
      expression: oldObject == null || !(oldObject.?status.?phase.orValue("") in ["Succeeded", "Failed"])
    # Any other write must pass while the policy server is down, the kubelet's reports above all.
    - name: could-disturb
      expression: >-
        request.operation != "UPDATE"
        || oldObject.?status.?conditions.orValue([]).exists(condition, condition.type == "Ready" && condition.status == "True")
        && (object.spec != oldObject.spec
          || object.metadata.?labels.orValue({}).exists(key,
            (key.startsWith("unavailable-pod.kruise.io/") || key == "apps.kruise.io/specified-delete")
            && !(key in oldObject.metadata.?labels.orValue({})))
          || ["apps.kruise.io/inplace-update-grace", "apps.kruise.io/inplace-update-state", "inplace-update-grace",
            "inplace-update-state", "kruise.io/sidecarset-inplace-update-state", "kruise.io/sidecarset-injected-list"
          ].exists(key, object.metadata.?annotations[?key] != oldObject.metadata.?annotations[?key])
          || oldObject.status.conditions.exists(before,
            before.type in ["InPlaceUpdateReady", "KruisePodReady"] && before.status == "True"
            && !object.?status.?conditions.orValue([]).exists(after, after.type == before.type && after.status == "True")))
    # No budget refuses these, and the taint manager gives up on a pod for good after a few failures.
    - name: can-wait
      expression: >-
        request.operation != "DELETE"
        || request.userInfo.?username.orValue("") != "system:serviceaccount:kube-system:namespace-controller"
        && !oldObject.?status.?conditions.orValue([]).exists(condition,
          condition.type == "DisruptionTarget" && condition.status == "True"
          && condition.?reason.orValue("") in ["PreemptionByScheduler", "DeletionByTaintManager", "DeletionByPodGC"])
  contextAwareResources:
    - { apiVersion: v1, kind: Pod }
    - { apiVersion: v1, kind: Node }
    - { apiVersion: policy/v1, kind: PodDisruptionBudget }
    - { apiVersion: policy.kruise.io/v1beta1, kind: PodUnavailableBudget }
    - { apiVersion: policy.kruise.io/v1alpha1, kind: PodUnavailableBudget }
    - { apiVersion: apps/v1, kind: Deployment }
    - { apiVersion: apps/v1, kind: ReplicaSet }
    - { apiVersion: apps/v1, kind: StatefulSet }
    - { apiVersion: apps/v1, kind: DaemonSet }
    - { apiVersion: v1, kind: ReplicationController }
    - { apiVersion: batch/v1, kind: Job }
    - { apiVersion: batch/v1, kind: CronJob }
    - { apiVersion: apps.kruise.io/v1beta1, kind: CloneSet }
    - { apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet }
    - { apiVersion: apps.kruise.io/v1beta1, kind: StatefulSet }
    - { apiVersion: apps.kruise.io/v1alpha1, kind: StatefulSet }
    - { apiVersion: apps.kruise.io/v1beta1, kind: DaemonSet }
    - { apiVersion: apps.kruise.io/v1alpha1, kind: DaemonSet }
    - { apiVersion: apps.kruise.io/v1beta1, kind: UnitedDeployment }
    - { apiVersion: apps.kruise.io/v1alpha1, kind: UnitedDeployment }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: podballast-budget
rules:
  - apiGroups: [""]
    resources: [pods, nodes, replicationcontrollers]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [policy.kruise.io]
    resources: [podunavailablebudgets]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list, watch]
  - apiGroups: [apps.kruise.io]
    resources: [clonesets, statefulsets, daemonsets, uniteddeployments]
    verbs: [get, list, watch]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: podballast-budget
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podballast-budget }
subjects:
  - { kind: ServiceAccount, name: policy-server, namespace: kubewarden }
