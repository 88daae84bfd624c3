{{- define "redotap.name" -}}
{{- contains "redotap" .Release.Name | ternary .Release.Name (printf "%s-redotap" .Release.Name) -}}
{{- end }}

{{/* Selects the connector's pods and the pod of `helm test`. */}}
{{- define "redotap.releaseLabels" -}}
app.kubernetes.io/name: redotap
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "redotap.connectorLabels" -}}
{{ include "redotap.releaseLabels" . }}
app.kubernetes.io/component: connector
{{- end }}

{{/* Takes `root`, and optionally a `suffix` for the name, `labels` and `annotations`. */}}
{{- define "redotap.metadata" -}}
metadata:
  name: {{ include "redotap.name" .root }}{{ .suffix }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    {{- include "redotap.releaseLabels" .root | nindent 4 }}
    app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
    app.kubernetes.io/managed-by: {{ .root.Release.Service }}
    {{- with .labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* Not empty if the Prometheus Operator's `kind` is to be made. Takes `root` and `kind`. */}}
{{- define "redotap.wants" -}}
{{- $enabled := (get .root.Values.monitoring (untitle .kind)).enabled | toString }}
{{- $isKnown := .root.Capabilities.APIVersions.Has (print "monitoring.coreos.com/v1/" .kind) }}
{{- if or (eq $enabled "true") (and (eq $enabled "auto") $isKnown) }}yes{{ end }}
{{- end }}
