{{/*
The webhooks for pods have no `rules` and no `namespaceSelector` here, and so reach nothing. podballast sets both: the rules
from the annotation, for the namespaces whose budgets or spreads need them. Helm and Argo CD leave alone what they did not set.
*/}}
{{- define "podballast.placementRules" -}}
placement.podballast.dev:
  - { operations: [CREATE], resources: [pods], apiGroups: [""], apiVersions: [v1], scope: Namespaced }
{{- end }}

{{- define "podballast.disruptionRules" -}}
disruption.podballast.dev:
  - { operations: [DELETE, UPDATE], resources: [pods], apiGroups: [""], apiVersions: [v1], scope: Namespaced }
  - { operations: [UPDATE], resources: [pods/resize], apiGroups: [""], apiVersions: [v1], scope: Namespaced }
  - { operations: [CREATE], resources: [pods/eviction], apiGroups: [""], apiVersions: [v1], scope: Namespaced }
readiness.podballast.dev:
  - { operations: [UPDATE], resources: [pods/status], apiGroups: [""], apiVersions: [v1], scope: Namespaced }
{{- if .Values.audit }}
{{ include "podballast.placementRules" . }}
{{- end }}
{{- end }}

{{/* For the other namespaces that hold a PodDisruptionBudget which guards deletions. */}}
{{- define "podballast.deletionRules" -}}
deletion.podballast.dev:
  - { operations: [DELETE], resources: [pods], apiGroups: [""], apiVersions: [v1], scope: Namespaced }
{{- end }}

{{/* For the other namespaces that hold a PodDisruptionBudget which has replacements started first. */}}
{{- define "podballast.surgeRules" -}}
surge.podballast.dev:
  - { operations: [CREATE], resources: [pods/eviction], apiGroups: [""], apiVersions: [v1], scope: Namespaced }
{{- end }}

{{- define "podballast.disruptionConditions" -}}
- name: is-not-terminating
  expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
- name: is-not-finished
  expression: oldObject == null || !(oldObject.?status.?phase.orValue("") in ["Succeeded", "Failed"])
# Any other write of a label or an annotation must pass while podballast is down, and so must the kubelet's reports.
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
{{- include "podballast.isNotExempt" . | nindent 0 }}
{{- end }}

{{- define "podballast.configuration" -}}
{{- $root := index . 0 -}}
{{ include "podballast.metadata" $root }}
annotations:
  podballast.dev/pod-rules: {{ include (index . 1) $root | fromYaml | toJson | quote }}
  {{- if $root.Values.certManager.enabled }}
  cert-manager.io/inject-ca-from: {{ printf "%s/podballast" $root.Release.Namespace | quote }}
  {{- end }}
{{- end }}

{{- define "podballast.placement" -}}
- name: placement.podballast.dev
  {{- include "podballast.webhook" (list . "Ignore") | nindent 2 }}
  matchConditions:
    - { name: has-an-owner, expression: "has(object.metadata.ownerReferences)" }
{{- end }}

{{- if not .Values.controllerOnly }}
{{- if not .Values.audit }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{- include "podballast.configuration" (list . "podballast.placementRules") | nindent 2 }}
webhooks:
  {{- include "podballast.placement" . | nindent 2 }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{- include "podballast.configuration" (list . "podballast.disruptionRules") | nindent 2 }}
    podballast.dev/deletion-rules: {{ include "podballast.deletionRules" . | fromYaml | toJson | quote }}
    podballast.dev/surge-rules: {{ include "podballast.surgeRules" . | fromYaml | toJson | quote }}
webhooks:
  - name: disruption.podballast.dev
    {{- include "podballast.webhook" (list . "Fail") | nindent 4 }}
    matchConditions:
      {{- include "podballast.disruptionConditions" . | nindent 6 }}

  - name: protection.podballast.dev
    {{- include "podballast.webhook" (list . "Fail") | nindent 4 }}
    rules:
      - { operations: [DELETE], resources: ["*"], apiGroups: ["*"], apiVersions: ["*"], scope: "*" }
    objectSelector:
      matchExpressions: [{ key: policy.kruise.io/delete-protection, operator: Exists }]
    matchConditions:
      - name: is-not-terminating
        expression: "!has(oldObject.metadata.deletionTimestamp)"
      - name: did-not-inherit-the-label
        expression: request.resource.group != "" || !(request.resource.resource in ["pods", "endpoints"])
      {{- include "podballast.isNotExempt" . | nindent 6 }}

  # It fails open, so that a budget can be mended while podballast is down. An invalid one never allows a disruption.
  - name: validation.podballast.dev
    {{- include "podballast.webhook" (list . "Ignore") | nindent 4 }}
    rules:
      - { operations: [CREATE, UPDATE], resources: [podunavailablebudgets], apiGroups: [policy.kruise.io], apiVersions: ["*"], scope: Namespaced }
      - { operations: [CREATE, UPDATE], resources: [workloadspreads], apiGroups: [apps.kruise.io], apiVersions: ["*"], scope: Namespaced }
    matchConditions:
      - name: is-not-terminating
        expression: "!has(object.metadata.deletionTimestamp)"

  - name: deletion.podballast.dev
    {{- include "podballast.webhook" (list . "Fail") | nindent 4 }}
    matchConditions:
      {{- include "podballast.disruptionConditions" . | nindent 6 }}

  # Kruise begins an in-place update by turning a readiness gate off. The selector spares a Deployment's pods the check.
  - name: readiness.podballast.dev
    {{- include "podballast.webhook" (list . "Fail") | nindent 4 }}
    objectSelector:
      matchExpressions: [{ key: controller-revision-hash, operator: Exists }]
    matchConditions:
      {{- include "podballast.disruptionConditions" . | nindent 6 }}

  # It fails open, since the API server enforces these budgets itself.
  - name: surge.podballast.dev
    {{- include "podballast.webhook" (list . "Ignore") | nindent 4 }}

  # It reaches only the question of `podballast doctor`, which must see a failure even in an audit.
  - name: doctor.podballast.dev
    {{- include "podballast.webhook" (list . "Fail" "always") | nindent 4 }}
    rules:
      - { operations: [CREATE], resources: [configmaps], apiGroups: [""], apiVersions: [v1], scope: Namespaced }
    objectSelector:
      matchExpressions: [{ key: podballast.dev/doctor, operator: Exists }]
    matchConditions:
      - { name: is-a-dry-run, expression: "request.?dryRun.orValue(false)" }
  {{- if .Values.audit }}

  # Here it cannot change a pod, whatever it answers.
  {{- include "podballast.placement" . | nindent 2 }}
  {{- end }}
{{- end }}
