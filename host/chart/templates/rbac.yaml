apiVersion: v1
kind: ServiceAccount
metadata: {{- include "podballast.namespaced" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{- include "podballast.metadata" . | nindent 2 }}
rules:
  - { verbs: [get, list, watch], apiGroups: [""], resources: [pods, nodes, replicationcontrollers] }
  - { verbs: [get, list, watch], apiGroups: [apps], resources: [deployments, replicasets, statefulsets, daemonsets] }
  - { verbs: [get, list, watch], apiGroups: [batch], resources: [jobs, cronjobs] }
  - { verbs: [get, list, watch], apiGroups: [policy], resources: [poddisruptionbudgets] }
  - { verbs: [get, list, watch], apiGroups: [policy.kruise.io], resources: [podunavailablebudgets] }
  - verbs: [get, list, watch]
    apiGroups: [apps.kruise.io]
    resources: [workloadspreads, clonesets, statefulsets, daemonsets, uniteddeployments]
  - { verbs: [get], apiGroups: ["*"], resources: ["*/scale"] }
  {{- range .Values.readable }}
  - { verbs: [get, list], apiGroups: {{ toJson .apiGroups }}, resources: {{ toJson .resources }} }
  {{- end }}
  - verbs: [list, watch]
    apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [podballast, kruise-mutating-webhook-configuration, kruise-validating-webhook-configuration]
  {{- if not .Values.controllerOnly }}
  - verbs: [get, delete]
    apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [podballast]
  # The ValidatingAdmissionPolicy limits what it may change.
  - verbs: [patch]
    apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations{{ if not .Values.audit }}, mutatingwebhookconfigurations{{ end }}]
    resourceNames: [podballast]
  # For a protected namespace.
  - { verbs: [list], apiGroups: [""], resources: [persistentvolumeclaims] }
  {{- end }}
  {{- if not .Values.audit }}
  - { verbs: [patch], apiGroups: [policy.kruise.io], resources: [podunavailablebudgets/status] }
  - { verbs: [patch], apiGroups: [apps.kruise.io], resources: [workloadspreads/status] }
  {{- if not .Values.controllerOnly }}
  # For the PodDisruptionBudgets that guard deletions.
  - { verbs: [patch], apiGroups: [policy], resources: [poddisruptionbudgets/status] }
  # To see whether a second pod can share the first one's volumes.
  - { verbs: [list], apiGroups: [""], resources: [persistentvolumes] }
  - { verbs: [list], apiGroups: [storage.k8s.io], resources: [storageclasses] }
  {{- end }}
  # For deletion costs, adoption and adaptive rescheduling.
  - { verbs: [patch, delete], apiGroups: [""], resources: [pods] }
  - { verbs: [create], apiGroups: [""], resources: [events] }
  # To finish a surge. Some clusters ask for the second right of whoever changes a pod's owner.
  - { verbs: [create], apiGroups: [""], resources: [pods/eviction] }
  - { verbs: [update], apiGroups: [apps], resources: [deployments/finalizers, replicasets/finalizers] }
  {{- end }}
  {{- if .Values.installCRDs }}
  - { verbs: [create], apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions] }
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "podballast.namespaced" . | nindent 2 }}
rules:
  - { verbs: [get, update, patch], apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [podballast] }
  - { verbs: [create], apiGroups: [coordination.k8s.io], resources: [leases] }
  {{- if include "podballast.makesCertificate" . }}
  - { verbs: [get, patch], apiGroups: [""], resources: [secrets], resourceNames: [podballast] }
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {{- include "podballast.metadata" . | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: podballast }
subjects: [{ kind: ServiceAccount, namespace: {{ .Release.Namespace | quote }}, name: podballast }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "podballast.namespaced" . | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: podballast }
subjects: [{ kind: ServiceAccount, namespace: {{ .Release.Namespace | quote }}, name: podballast }]
