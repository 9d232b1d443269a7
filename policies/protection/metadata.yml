protocolVersion: v1
executionMode: kubewarden-wapc
mutating: false
# The audit scanner replays creations of objects that exist, which says nothing about these rules.
backgroundAudit: false
rules:
  - apiGroups: ["*"]
    apiVersions: ["*"]
    resources: ["*"]
    operations: [DELETE]
contextAwareResources:
  - { apiVersion: v1, kind: Pod }
  - { apiVersion: v1, kind: PersistentVolumeClaim }
hostCapabilities:
  - kubernetes/can_i
  - kubernetes/list_resources_all
  - kubernetes/list_resources_by_namespace
annotations:
  io.artifacthub.displayName: Deletion protection
  io.artifacthub.resources: "*"
  io.artifacthub.keywords: availability, openkruise, protection
  io.kubewarden.policy.title: podballast-protection
  io.kubewarden.policy.description: Refuses to delete objects that are labelled policy.kruise.io/delete-protection
  io.kubewarden.policy.author: The podballast authors
  io.kubewarden.policy.license: Apache-2.0
  io.kubewarden.policy.category: Availability
  io.kubewarden.policy.severity: high
