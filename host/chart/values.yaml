image:
  # Where you pushed the image that the Dockerfile builds.
  repository: podballast
  # The chart's appVersion by default.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 2
# Allow everything and change nothing; report what would have been done.
audit: false
# Keep statuses and deletion costs and register no webhook, beside the Kubewarden policies.
controllerOnly: false
# Create the definitions of PodUnavailableBudget and WorkloadSpread, unless they exist. They are never replaced or deleted.
installCRDs: false
# Of budget, spread and protection: those to enforce even though Kruise seems to.
takeOver: []
# rules, exempt, pdbsProtectDeletions, customWorkloads and cloneSetRevisions, as in docs/contract.md.
settings: {}
# Custom kinds that it may read, such as {apiGroups: [argoproj.io], resources: [rollouts]}. The /scale of any kind is granted.
readable: []

# In PEM: the authority of the client certificate that your API server sends to webhooks. Every review must then have one.
clientCA: ""

certManager:
  # Otherwise it makes its own certificate.
  enabled: false
  # {kind, name} of an issuer that fills in ca.crt. By default a self-signed one is made.
  issuerRef: {}

# Where the replicas answer the API server. By default 10250, or 8443 with hostNetwork.
port: null
# For /metrics and the probes.
metricsPort: 8080
# For a cluster whose API server cannot reach pods, such as EKS with an overlay network.
hostNetwork: false

monitoring:
  # The first two need the Prometheus Operator's definitions.
  serviceMonitor: false
  alerts: false
  # A ConfigMap that Grafana's sidecar picks up.
  dashboard: false
  # The labels by which your Prometheus selects the first two.
  labels: {}

logLevel: info
# By default the chart makes a class of its own.
priorityClassName: ""
resources:
  requests: { cpu: 100m, memory: 128Mi }
nodeSelector: {}
tolerations: []
podAnnotations: {}
