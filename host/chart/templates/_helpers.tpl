{{/* A cluster has one podballast, so every name is fixed. */}}
{{- define "podballast.metadata" -}}
name: podballast
labels: { app.kubernetes.io/name: podballast }
{{- end }}

{{- define "podballast.namespaced" -}}
{{ include "podballast.metadata" . }}
namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{- define "podballast.host" -}}
podballast.{{ .Release.Namespace }}.svc
{{- end }}

{{/* A private GKE cluster's API server reaches only 443 and 10250. On the host's network the kubelet has the latter. */}}
{{- define "podballast.port" -}}
{{- $port := .Values.port | default (ternary 8443 10250 (.Values.hostNetwork | default false)) | int -}}
{{- if and .Values.hostNetwork (eq $port 10250) }}{{ fail "with hostNetwork, port 10250 is the kubelet's" }}{{ end -}}
{{ $port }}
{{- end }}

{{- define "podballast.makesCertificate" -}}
{{ if not (or .Values.controllerOnly .Values.certManager.enabled) }}true{{ end }}
{{- end }}

{{- define "podballast.pod" -}}
serviceAccountName: podballast
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
{{- end }}

{{- define "podballast.container" -}}
name: podballast
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy | quote }}
resources: {{ toJson .Values.resources }}
securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
{{- end }}

{{/* Takes the root, the failure policy, and "always" if an audit keeps that policy. podballast sets the path, which ends in a secret. */}}
{{- define "podballast.webhook" -}}
{{- $root := index . 0 -}}
admissionReviewVersions: [v1]
clientConfig:
  service: { namespace: {{ $root.Release.Namespace | quote }}, name: podballast }
failurePolicy: {{ ternary "Ignore" (index . 1) (and $root.Values.audit (eq (len .) 2)) }}
sideEffects: NoneOnDryRun
timeoutSeconds: 5
{{- end }}

{{/* Exempt users must get through while podballast is down. A JSON list of strings is also a CEL list. */}}
{{- define "podballast.isNotExempt" -}}
{{- $exempt := .Values.settings.exempt | default dict -}}
{{- $users := printf "request.userInfo.?username.orValue('') in %s" ($exempt.users | default list | toJson) -}}
{{- $groups := printf "request.userInfo.?groups.orValue([]).exists(group, group in %s)" ($exempt.groups | default list | toJson) -}}
{{- if or $exempt.users $exempt.groups -}}
- { name: is-not-exempt, expression: {{ printf "!(%s || %s)" $users $groups | toJson }} }
{{- end }}
{{- end }}
