apiVersion: v1
kind: Service
{{ include "redotap.metadata" (dict "root" . "annotations" .Values.service.annotations) }}
spec:
  # A pod that is not ready still serves the schemas, and shows why it is not.
  publishNotReadyAddresses: true
  selector: {{- include "redotap.connectorLabels" . | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
