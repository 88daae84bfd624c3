{{- with .Values.monitoring.dashboard }}
{{- if .enabled -}}
apiVersion: v1
kind: ConfigMap
{{ include "redotap.metadata" (dict "root" $ "suffix" "-dashboard" "labels" .labels "annotations" .annotations) }}
data:
  redotap.json: | {{- $.Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
