# The `holdfast` image, which runs the operator and the relay. `make images` prints its digest.
image:
  repository: holdfast
  # Defaults to the chart's appVersion. A digest wins over the tag.
  tag: ''
  digest: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []

crds:
  # Exactly one release in a cluster installs the CRDs. They stay when it is uninstalled.
  install: true

# Empty watches the whole cluster. With a list, the release gets no cluster-wide right.
watchNamespaces: []

# Harness pods are privileged inside their VM, so list only classes that start one.
allowedRuntimeClasses:
  - kata-qemu-snp
  - kata-qemu-tdx
  - kata-qemu-snp-runtime-rs
  - kata-qemu-tdx-runtime-rs
# The simulated platform needs no TEE hardware, and protects nothing from the host.
allowSimulated: false

replicas: 2
# How long a dead leader keeps the lease.
leaseSeconds: 15
logLevel: info
resources:
  requests: { cpu: 50m, memory: 256Mi }
  limits: { memory: 512Mi }
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ''
podAnnotations: {}

# Vendor-signed certificates and revocation lists. Empty URLs mean AMD's and Intel's own services.
collateral:
  amdUrl: ''
  intelUrl: ''
  # For a closed network: a ConfigMap in the release's namespace. Nothing is fetched.
  configMap: ''

# Where encrypted ledger entries go. With no sink, a pod keeps each holder's newest 32 MiB.
ledger:
  # JSON lines on standard output, for a log collector. Logs go to standard error.
  stdout: false
  # A claim that both replicas can mount. Entries are appended to ledger.jsonl.
  claim: ''
  otlp:
    # Such as http://collector.monitoring:4318/v1/logs
    url: ''
    # A Secret whose key `headers` holds name=value,name=value
    headersSecret: ''

# Gets a notice without content when a holder has a new ask. {namespace} and {holder} are filled in.
askWebhook:
  url: ''
  # In place of url: a Secret whose key `url` holds it.
  secret: ''

# The only way to a harness pod from outside the cluster, for holders and for `holdfast diagnose`.
# Those with a kubeconfig port-forward to it, so it need not be exposed.
relay:
  enabled: true
  replicas: 2
  # The host:port that `holdfast invite` puts in links, if not that of the load balancer.
  address: ''
  service:
    type: ClusterIP
    port: 443
    annotations: {}
    loadBalancerSourceRanges: []
  resources:
    requests: { cpu: 10m, memory: 96Mi }
    limits: { memory: 384Mi }

networkPolicy:
  enabled: true
  # Who may scrape metrics, as NetworkPolicy peers. Empty means anyone in the cluster.
  metricsFrom: []
  # Where the API server's connections to pods come from, as NetworkPolicy peers such as {ipBlock: {cidr: 10.0.0.0/28}}.
  # They may reach a harness pod's health port, where `holdfast diagnose` asks an unready pod for its reason.
  apiServerFrom: []
  # The ports on which the API server listens. The relay may connect to no others, but those of harness pods.
  apiServerPorts: [443, 6443]
  # Namespaces whose harness pods get a policy, besides the release's own and watchNamespaces.
  harnessNamespaces: []

monitoring:
  # Gauges for each Holder and Agent. Their number grows with the fleet.
  objectMetrics: false
  # These two need the Prometheus operator's CRDs.
  podMonitor: false
  alerts: false
  # A ConfigMap that Grafana's sidecar picks up.
  dashboard: false
  labels: {}
  # Where your copy of docs/operations.md is served. Each alert links to its section.
  runbookUrl: docs/operations.md
