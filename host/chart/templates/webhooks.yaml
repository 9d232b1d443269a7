{{/*
The webhooks for pods have no `rules` and no `namespaceSelector` here, and so reach nothing. podballast sets both: the rules
from the annotation, for the namespaces that hold a budget or spread. Helm and Argo CD leave alone what they did not set.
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
{{- end }}

{{/* For the other namespaces that hold a PodDisruptionBudget which guards deletions. */}}
{{- define "podballast.deletionRules" -}}
deletion.podballast.dev:
  - { operations: [DELETE], resources: [pods], apiGroups: [""], apiVersions: [v1], scope: Namespaced }
{{- end }}

{{- define "podballast.disruptionConditions" -}}
- name: is-not-terminating
  expression: oldObject == null || !has(oldObject.metadata.deletionTimestamp)
- name: is-not-finished
  expression: oldObject == null || !(oldObject.?status.?phase.orValue("") in ["Succeeded", "Failed"])
- name: could-disturb
  expression: >-
    request.operation != "UPDATE" || object.spec != oldObject.spec
    || object.metadata.?labels.orValue({}) != oldObject.metadata.?labels.orValue({})
    || object.metadata.?annotations.orValue({}) != oldObject.metadata.?annotations.orValue({})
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

{{- if not .Values.controllerOnly }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{- include "podballast.configuration" (list . "podballast.placementRules") | nindent 2 }}
webhooks:
  - name: placement.podballast.dev
    {{- include "podballast.webhook" (list . "Ignore") | nindent 4 }}
    matchConditions:
      - { name: has-an-owner, expression: "has(object.metadata.ownerReferences)" }
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{- include "podballast.configuration" (list . "podballast.disruptionRules") | nindent 2 }}
    podballast.dev/deletion-rules: {{ include "podballast.deletionRules" . | fromYaml | toJson | quote }}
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
{{- end }}
