{{- if include "redotap.wants" (dict "root" . "kind" "ServiceMonitor") -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "redotap.metadata" (dict "root" . "labels" .Values.monitoring.labels) }}
spec:
  selector:
    matchLabels: {{- include "redotap.releaseLabels" . | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ .Values.monitoring.serviceMonitor.interval }}
{{- end }}
