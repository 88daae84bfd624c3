apiVersion: v1
kind: ConfigMap
{{ include "redotap.metadata" (dict "root" .) }}
data:
  redotap.toml: | {{- include "redotap.config" . | trim | nindent 4 }}
