{{- if not .Values.controllerOnly }}
# Webhooks that outlived their pods would refuse every eviction.
apiVersion: batch/v1
kind: Job
metadata:
  name: podballast-remove-webhooks
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  template:
    spec:
      {{- include "podballast.pod" . | nindent 6 }}
      restartPolicy: OnFailure
      containers:
        - {{- include "podballast.container" . | nindent 10 }}
          args: [remove-webhooks]
{{- end }}
