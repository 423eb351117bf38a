image:
  # Required. Build the Dockerfile and push it to a registry of your own.
  repository: ''
  # Default: the chart's appVersion. A digest, if given, wins.
  tag: ''
  digest: ''
  pullPolicy: IfNotPresent
  pullSecrets: []

# The config file without its apiVersion and kind. The account's rights follow from it, and the pods roll when it changes.
config: {}

logLevel: info

temporal:
  # Required: HOST:PORT.
  address: ''
  namespace: default
  # An API key turns TLS on.
  apiKeySecret: { name: '', key: api-key }
  tls:
    # Any other setting here turns it on too.
    enabled: false
    serverName: ''
    # A private certificate authority.
    caSecret: { name: '', key: ca.crt }
    # For mTLS: a Secret with tls.crt and tls.key.
    clientSecret: { name: '' }

# Only the worker gets these two.
webhook:
  # For its messages to link to the Web UI, also set config.temporal.uiUrl.
  urlSecret: { name: '', key: url }
aws:
  # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. Leave it out for workload identity.
  credentialsSecret: { name: '' }

serviceAccount:
  create: true
  name: ''
  # For workload identity, such as eks.amazonaws.com/role-arn.
  annotations: {}

rbac:
  create: true
  # Grant what `config` needs. Turn this off to write the rules yourself, in extraRules.
  fromConfig: true
  # Grant cluster-wide what would be granted in single namespaces, which must exist and must outlive their objects.
  clusterWide: false
  # Read, patch and delete every object in the cluster. In effect this is cluster-admin.
  deleteAnything: false
  # The same, within these namespaces.
  deleteAnythingIn: []
  # Read workloads, webhooks, Events and RBAC, to say why a deletion is stuck. `adopt` turns this on.
  diagnose: false
  # Narrows the Secrets that the OpenStack prune may read. Empty means all.
  cloudSecrets: { names: [], namespaces: [] }
  # More rules for the account's ClusterRole.
  extraRules: []
  # A ClusterRole for people who run `explain` and `plan`.
  reader:
    create: true
    # Custom API groups that it may read, besides the built-in ones.
    apiGroups: []
    # List every kind. That shows the contents of Secrets.
    listEverything: false
    # Who gets it, as in a ClusterRoleBinding.
    subjects: []

# Serves /healthz, /readyz and /metrics. An IPv6 cluster needs the host '::'.
health: { host: 0.0.0.0, port: 9090 }

metrics:
  service: { enabled: true, annotations: {} }
  # Put prometheus.io/scrape and its kin on the pods.
  podAnnotations: true
  # These two need the Prometheus Operator.
  podMonitor: { enabled: false, interval: 30s, labels: {} }
  prometheusRule: { enabled: false, labels: {} }

# On OpenShift, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  seccompProfile: { type: RuntimeDefault }
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }

worker:
  replicas: 2
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 1536Mi }
  podAnnotations: {}
  podLabels: {}
  extraEnv: []
  # For the sources of a prune, and for whatever keeps them current.
  extraVolumes: []
  extraVolumeMounts: []
  initContainers: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ''

watcher:
  # It also runs with an empty config, to remove the Schedules of an earlier one.
  enabled: true
  replicas: 1
  # Log what would be started, and change nothing.
  dryRun: false
  resources:
    requests: { cpu: 50m, memory: 256Mi }
    limits: { memory: 768Mi }
  podAnnotations: {}
  podLabels: {}
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  initContainers: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ''
