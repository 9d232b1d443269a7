{{- $monitoring := .Values.monitoring | default dict -}}
{{- define "podballast.monitored" -}}
name: podballast
namespace: {{ .Release.Namespace | quote }}
labels: {{ merge (dict "app.kubernetes.io/name" "podballast") (.Values.monitoring.labels | default dict) | toJson }}
{{- end }}

{{- if $monitoring.serviceMonitor }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "podballast.monitored" . | nindent 2 }}
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: podballast }
  # Otherwise `namespace` would be podballast's own, and not the budget's.
  endpoints: [{ port: metrics, honorLabels: true }]
{{- end }}
{{- if $monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "podballast.monitored" . | nindent 2 }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: podballast-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: { app.kubernetes.io/name: podballast, grafana_dashboard: "1" }
data:
  podballast.json: {{ .Files.Get "monitoring/dashboard.yaml" | fromYaml | toJson | quote }}
{{- end }}
