image:
  # Required. Build the image from a checkout and push it to your registry:
  #   docker build --file deploy/Dockerfile --tag registry.example.com/redotap:0.1.0 --push .
  repository: ""
  # Empty means the chart's appVersion. A digest may follow: 0.1.0@sha256:...
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets that hold registry credentials.
  pullSecrets: []

# One pod writes. The others stand by, serve schemas, and take over when it dies.
replicas: 2

# redotap.toml, as YAML. Every setting of docs/configuration.md can go here, except
# - passwords and tokens, which go under `files`, because this ends up in a ConfigMap;
# - [buffer], http.listen and kafka.standby, which the chart sets.
config:
  oracle:
    # Required. host:1521/SERVICE, a tcps:// address, or an alias from the wallet's tnsnames.ora.
    connect: ""
    # Leave it empty if the wallet holds the credentials.
    user: ""
    # The PDBs to capture, when `connect` names the root of a container database.
    pdbs: []
  capture:
    # Required. Patterns such as SHOP.* or SHOP.ORDERS.
    include: []
  kafka:
    # Required. host:9092, or several with commas.
    bootstrap: ""
    # Begins every topic name. Each release needs its own: releases that share one take turns as one connector.
    topic_prefix: redotap
    # librdkafka's properties, such as security.protocol, sasl.mechanism and sasl.username.
    properties: {}
  # Without a `url`, redotap serves the schemas itself, on its Service.
  registry: {}

# Settings that name a file. Each takes a key of an existing Secret or ConfigMap, which the chart mounts.
# A rotated Secret is picked up at the next connection, with no restart.
files:
  # password_file: {secret: oracle, key: password}
  oracle: {}
  # Kafka client properties. `X.file` gives the property X the file's text.
  # sasl.password.file: {secret: kafka-user, key: password}
  # ssl.ca.location: {configMap: private-ca, key: ca.crt}
  # ssl.certificate.location: {secret: kafka-user, key: tls.crt}
  # ssl.key.location: {secret: kafka-user, key: tls.key}
  kafka: {}
  # password_file, token_file, ca_file, cert_file and key_file.
  registry: {}
  # token_file, which turns on the calls behind `redotap snapshot` and repairs.
  http: {}

# An existing Secret with any of cwallet.sso, tnsnames.ora and sqlnet.ora.
# It is mounted at /etc/oracle, and TNS_ADMIN points there.
walletSecret: ""

resources:
  requests:
    cpu: 500m
    memory: 1Gi
  limits:
    # In Mi or Gi, and at least 512Mi.
    memory: 1Gi

# Holds open transactions until they commit. It is only a cache: a new pod fills it again from the redo.
buffer:
  # The share of the memory limit that they may take, up to 40. The rest goes to the spill volume.
  memoryPercent: 15
  # In Mi or Gi. It must hold every transaction that is open at one time.
  spillSize: 10Gi
  # Empty means the node's disk. With a class, each pod gets a volume that is deleted with it.
  spillStorageClass: ""

log:
  # error, warn, info or debug.
  level: info
  # json or text.
  format: json

# Serves the status page, the metrics and the built-in schema registry. Reading needs no login.
service:
  port: 9464
  annotations: {}

monitoring:
  # For the Prometheus Operator's selectors. kube-prometheus-stack wants `release: <its release name>`.
  labels: {}
  serviceMonitor:
    # true, false, or auto: wherever the cluster knows the kind.
    enabled: auto
    interval: 15s
  prometheusRule:
    # true, false, or auto.
    enabled: auto
    # Where docs/runbook.md can be read. Each alert links to its section.
    runbookUrl: docs/runbook.md
    # By alert, a number to replace the one that its expression ends in: {RedotapLagging: 300}
    thresholds: {}
    # Alerts to leave out.
    disabled: []
  # A ConfigMap for Grafana's dashboard sidecar. One release in a cluster is enough.
  dashboard:
    enabled: true
    labels:
      grafana_dashboard: "1"
    annotations: {}

networkPolicy:
  enabled: false
  # The peers that may reach the HTTP port: Prometheus, and consumers that use the built-in registry.
  from:
    - podSelector: {}
  # Egress rules for Oracle, Kafka and a registry. DNS is added to them. Empty leaves egress open.
  egress: []

serviceAccount:
  annotations: {}

podAnnotations: {}
podLabels: {}

# These two meet the `restricted` Pod Security Standard. On OpenShift, set the three ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

nodeSelector: {}
tolerations: []
# Empty keeps the pods on different nodes where it can.
affinity: {}
priorityClassName: ""

# Added to the container and the pod as they are, for example to project a token for OAUTHBEARER.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
