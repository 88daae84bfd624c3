{{- $resources := deepCopy .Values.resources }}
{{- if not .Values.buffer.spillStorageClass }}
{{- /* The scheduler does not count an emptyDir's size limit. */}}
{{- $resources = merge $resources (dict "requests" (dict "ephemeral-storage" .Values.buffer.spillSize)) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
{{ include "redotap.metadata" (dict "root" .) }}
spec:
  replicas: {{ .Values.replicas }}
  # A new pod stands by before an old one leaves.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "redotap.connectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "redotap.connectorLabels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ include "redotap.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "redotap.pod" . | nindent 6 }}
      # redotap takes up to 20 seconds for its last commit.
      terminationGracePeriodSeconds: 30
      affinity:
        {{- with .Values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "redotap.connectorLabels" . | nindent 20 }}
        {{- end }}
      containers:
        - {{ include "redotap.container" . | indent 10 | trim }}
          # A crash loop would hide the cause, and lock the Oracle account if that is a wrong password.
          args: [run, --on-stop, stay, --log-level, {{ .Values.log.level }}, --log-format, {{ .Values.log.format }}]
          resources: {{- toYaml $resources | nindent 12 }}
          ports:
            - {name: http, containerPort: 9464}
          # This asks nothing of Oracle or Kafka, whose outages a restart does not cure.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
