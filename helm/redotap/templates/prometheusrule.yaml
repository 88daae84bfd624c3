{{- if include "redotap.wants" (dict "root" . "kind" "PrometheusRule") }}
{{- $options := .Values.monitoring.prometheusRule }}
{{- $group := (.Files.Get "files/alerts.yaml" | fromYaml).groups | first }}
{{- $selector := printf "namespace=%q, job=%q" .Release.Namespace (include "redotap.name" .) }}
{{- $spillLimit := div (mul (include "redotap.bytes" .Values.buffer.spillSize) 8) 10 }}
{{- $thresholds := mergeOverwrite (dict "RedotapSpillFilling" $spillLimit) $options.thresholds }}
{{- $rules := list }}
{{- $unknown := concat (keys $thresholds) $options.disabled }}
{{- range $group.rules }}
{{- $unknown = without $unknown .alert }}
{{- $expr := .expr | trim | replace `job=~".*redotap.*"` $selector }}
{{- if hasKey $thresholds .alert }}
{{- if not (regexMatch "[0-9.]+$" $expr) }}
{{- fail (print .alert " has no threshold") }}
{{- end }}
{{- $expr = regexReplaceAllLiteral "[0-9.]+$" $expr (get $thresholds .alert | toJson) }}
{{- end }}
{{- $_ := set .annotations "runbook_url" (replace "docs/runbook.md" $options.runbookUrl .annotations.runbook_url) }}
{{- if not (has .alert $options.disabled) }}
{{- $rules = append $rules (set . "expr" $expr) }}
{{- end }}
{{- end }}
{{- with $unknown }}
{{- fail (print "monitoring.prometheusRule names an alert that does not exist: " (join ", " .)) }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "redotap.metadata" (dict "root" . "labels" .Values.monitoring.labels) }}
spec:
  groups: {{- list (set $group "rules" $rules) | toYaml | nindent 4 }}
{{- end }}
