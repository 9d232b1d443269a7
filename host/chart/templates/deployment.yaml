{{- if and .Values.audit .Values.controllerOnly }}{{ fail "audit and controllerOnly exclude each other" }}{{ end -}}
{{- $hasFiles := and .Values.certManager.enabled (not .Values.controllerOnly) -}}
{{- $metricsPort := .Values.metricsPort | default 8080 | int -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "podballast.namespaced" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: { app.kubernetes.io/name: podballast }
  # Without a surge, an upgrade needs no third node.
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  template:
    metadata:
      labels: { app.kubernetes.io/name: podballast }
      annotations: {{ merge (dict "checksum/settings" (list .Values.settings .Values.clientCA | toJson | sha256sum)) .Values.podAnnotations | toJson }}
    spec:
      {{- include "podballast.pod" . | nindent 6 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      priorityClassName: {{ .Values.priorityClassName | default "podballast" | quote }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: { app.kubernetes.io/name: podballast }
      # Losing a zone must not take every replica. A cluster with one zone, or none, can still run them.
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: podballast }
      containers:
        - {{- include "podballast.container" . | nindent 10 }}
          args:
            - serve
            - {{ printf "--namespace=%s" .Release.Namespace | quote }}
            - --settings=/etc/podballast/settings.json
            - --health-listen=:{{ $metricsPort }}
            - --log-level={{ .Values.logLevel }}
            {{- if .Values.controllerOnly }}
            - --controller-only
            {{- else }}
            - --listen=:{{ include "podballast.port" . }}
            - --secret-path
            {{- if .Values.clientCA }}
            - --client-ca=/etc/podballast/client-ca.crt
            {{- end }}
            {{- end }}
            {{- if $hasFiles }}
            - --tls-cert=/etc/tls/tls.crt
            - --tls-key=/etc/tls/tls.key
            {{- else if include "podballast.makesCertificate" . }}
            - --tls-secret=podballast
            - --tls-host={{ include "podballast.host" . }}
            {{- end }}
            {{- if .Values.audit }}
            - --audit
            {{- end }}
            {{- if .Values.installCRDs }}
            - --install-crds
            {{- end }}
            {{- range .Values.takeOver }}
            - --take-over={{ . }}
            {{- end }}
          ports:
            - { name: https, containerPort: {{ include "podballast.port" . }} }
            - { name: metrics, containerPort: {{ $metricsPort }} }
          readinessProbe:
            httpGet: { port: metrics, path: /readyz }
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: { port: metrics, path: /healthz }
            timeoutSeconds: 5
          volumeMounts:
            - { name: settings, mountPath: /etc/podballast, readOnly: true }
            {{- if $hasFiles }}
            - { name: tls, mountPath: /etc/tls, readOnly: true }
            {{- end }}
      volumes:
        - { name: settings, configMap: { name: podballast } }
        {{- if $hasFiles }}
        - { name: tls, secret: { secretName: podballast-issued } }
        {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "podballast.namespaced" . | nindent 2 }}
data:
  settings.json: {{ toJson .Values.settings | quote }}
  {{- if .Values.clientCA }}
  client-ca.crt: {{ .Values.clientCA | quote }}
  {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "podballast.namespaced" . | nindent 2 }}
spec:
  selector: { app.kubernetes.io/name: podballast }
  ports:
    - { name: https, port: 443, targetPort: https }
    - { name: metrics, port: 8080, targetPort: metrics }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "podballast.namespaced" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: podballast }
{{- if not .Values.priorityClassName }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {{- include "podballast.metadata" . | nindent 2 }}
value: 1000000000
description: No budgeted pod can be evicted while podballast is down.
{{- end }}
