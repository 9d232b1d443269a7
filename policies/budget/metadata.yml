protocolVersion: v1
executionMode: kubewarden-wapc
mutating: false
# The audit scanner replays creations of objects that exist, which says nothing about these rules.
backgroundAudit: false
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
  - apiGroups: [policy.kruise.io]
    apiVersions: [v1alpha1, v1beta1]
    resources: [podunavailablebudgets]
    operations: [CREATE, UPDATE]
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
hostCapabilities:
  - kubernetes/can_i
  - kubernetes/get_resource
  - kubernetes/list_resources_all
  - kubernetes/list_resources_by_namespace
annotations:
  io.artifacthub.displayName: Pod unavailable budget
  io.artifacthub.resources: Pod, PodUnavailableBudget
  io.artifacthub.keywords: availability, openkruise, budget
  io.kubewarden.policy.title: podballast-budget
  io.kubewarden.policy.description: Keeps deletions, evictions and updates within PodUnavailableBudgets, and deletions within PodDisruptionBudgets
  io.kubewarden.policy.author: The podballast authors
  io.kubewarden.policy.license: Apache-2.0
  io.kubewarden.policy.category: Availability
  io.kubewarden.policy.severity: high
