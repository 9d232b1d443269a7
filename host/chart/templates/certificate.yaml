{{- if include "podballast.makesCertificate" . }}
# The replicas fill it in. Since it exists, they need no right to create Secrets.
apiVersion: v1
kind: Secret
metadata: {{- include "podballast.namespaced" . | nindent 2 }}
{{- else if not .Values.controllerOnly }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "podballast.namespaced" . | nindent 2 }}
spec:
  secretName: podballast-issued
  dnsNames: [{{ include "podballast.host" . | quote }}]
  privateKey: { algorithm: ECDSA }
  issuerRef: {{ .Values.certManager.issuerRef | default (dict "kind" "Issuer" "name" "podballast") | toJson }}
{{- if not .Values.certManager.issuerRef }}
  # A certificate that signs itself is untrusted for a moment each time that it is renewed.
  duration: 87600h
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "podballast.namespaced" . | nindent 2 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
