# Settings of every type, a volume to spill to, and alerts of one's own.
image:
  repository: registry.example.com/redotap
  tag: "1.0"
replicas: 1
config:
  oracle:
    connect: db.example.com:1521/ORCL
    user: REDOTAP
    session_memory: 2GiB
    poll_interval: 100ms
  capture:
    include: [APP.*]
    exclude: ['APP.TMP$*', 'APP.<A&B>']
    snapshot_connections: 2
  tables:
    APP.T1: {partitions: 3}
    APP.RESET: {key: [token], repair: false}
  kafka:
    bootstrap: kafka.example.com:9092
    topic_prefix: erp
    tombstones: false
    topic_config: {retention.ms: 2592000000}
    properties: {compression.type: zstd, linger.ms: 20}
files:
  oracle:
    password_file: {secret: oracle, key: password}
resources:
  requests: {cpu: 2, memory: 4Gi}
  limits: {memory: 4Gi}
buffer: {memoryPercent: 25, spillSize: 200Gi, spillStorageClass: fast}
log: {level: debug, format: text}
service:
  port: 80
  annotations: {example.com/owner: data}
monitoring:
  labels: {release: kube-prometheus-stack}
  serviceMonitor: {enabled: true, interval: 30s}
  prometheusRule:
    enabled: true
    runbookUrl: https://wiki.example.com/redotap
    thresholds: {RedotapLagging: 300}
    disabled: [RedotapLongTransaction]
  dashboard:
    annotations: {grafana_folder: Streaming}
podLabels: {team: data}
podAnnotations: {example.com/owner: data}
podSecurityContext: {runAsUser: null, runAsGroup: null, fsGroup: null}
nodeSelector: {kubernetes.io/arch: arm64}
tolerations: [{key: dedicated, operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [a]}]
extraEnv: [{name: TZ, value: UTC}]
extraVolumes:
  - name: token
    projected:
      sources: [{serviceAccountToken: {audience: kafka, path: kafka}}]
extraVolumeMounts: [{name: token, mountPath: /var/run/secrets/tokens, readOnly: true}]
