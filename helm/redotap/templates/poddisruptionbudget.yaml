{{- if gt (int .Values.replicas) 1 -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "redotap.metadata" (dict "root" .) }}
spec:
  maxUnavailable: 1
  # An Oracle outage must not hold up the draining of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "redotap.connectorLabels" . | nindent 6 }}
{{- end }}
