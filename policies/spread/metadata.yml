protocolVersion: v1
executionMode: kubewarden-wapc
mutating: true
# The audit scanner replays creations of objects that exist, which says nothing about these rules.
backgroundAudit: false
rules:
  - apiGroups: [""]
    apiVersions: [v1]
    resources: [pods]
    operations: [CREATE]
  - apiGroups: [apps.kruise.io]
    apiVersions: [v1alpha1, v1beta1]
    resources: [workloadspreads]
    operations: [CREATE, UPDATE]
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
hostCapabilities:
  - kubernetes/can_i
  - kubernetes/get_resource
  - kubernetes/list_resources_all
  - kubernetes/list_resources_by_namespace
annotations:
  io.artifacthub.displayName: Workload spread
  io.artifacthub.resources: Pod, WorkloadSpread
  io.artifacthub.keywords: availability, openkruise, spread
  io.kubewarden.policy.title: podballast-spread
  io.kubewarden.policy.description: Places new pods in the subsets of a WorkloadSpread, within their caps
  io.kubewarden.policy.author: The podballast authors
  io.kubewarden.policy.license: Apache-2.0
  io.kubewarden.policy.category: Availability
  io.kubewarden.policy.severity: medium
