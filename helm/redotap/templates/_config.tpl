{{/* The bytes in a size such as 512Mi or 2Gi. */}}
{{- define "redotap.bytes" -}}
{{ mul (regexFind "^[0-9]+" . | atoi) (hasSuffix "Gi" . | ternary 1073741824 1048576) }}
{{- end }}

{{/* redotap.toml: the user's settings, the paths of their files, and what the chart decides. */}}
{{- define "redotap.config" -}}
{{- $config := .Values.config }}
{{- $_ := required "Set config.oracle.connect" $config.oracle.connect }}
{{- $_ := required "Set config.capture.include" ($config.capture.include | default list | first) }}
{{- $_ := required "Set config.kafka.bootstrap" $config.kafka.bootstrap }}
{{- if not (or .Values.walletSecret (and $config.oracle.user .Values.files.oracle)) }}
{{- fail "Set config.oracle.user and files.oracle.password_file, or walletSecret" }}
{{- end }}
{{- if hasKey $config.kafka "standby" }}
{{- fail "The chart sets kafka.standby, because pods overlap in an upgrade. Set replicas" }}
{{- end }}
{{- $limit := include "redotap.bytes" .Values.resources.limits.memory | int64 }}
{{- if lt $limit 536870912 }}
{{- fail "resources.limits.memory must be at least 512Mi" }}
{{- end -}}
buffer.memory = {{ div (mul $limit .Values.buffer.memoryPercent) 100 }}
buffer.spill_dir = "/var/lib/redotap"
http.listen = "0.0.0.0:9464"
kafka.standby = true
{{- range $section, $files := .Values.files }}
{{- range $setting, $_ := $files }}
{{ eq $section "kafka" | ternary "kafka.properties" $section }}.{{ toJson $setting }} = {{ printf "/etc/redotap/files/%s/%s" $section $setting | toJson }}
{{- end }}
{{- end }}
{{- include "redotap.settings" (dict "path" list "value" $config) }}
{{ end }}

{{/* A line for each setting under `value`. toToml would write every number as a float. */}}
{{- define "redotap.settings" -}}
{{- if kindIs "map" .value }}
{{- range $key, $value := .value }}
{{- $key = regexMatch "^[A-Za-z0-9_]+$" $key | ternary $key (toJson $key) }}
{{- include "redotap.settings" (dict "path" (append $.path $key) "value" $value) }}
{{- end }}
{{- else if not (kindIs "invalid" .value) }}
{{- $name := join "." .path }}
{{- if regexMatch `^(oracle|registry|kafka\.properties)\b.*[._](password|token|secret|passphrase|key[._]pem|jaas\.config)"?$` $name }}
{{- fail (printf "config.%s would be stored in a ConfigMap. Put it in a Secret, and name that under `files`" $name) }}
{{- end }}
{{- if regexMatch `^tables\..*\.masks\..*\.hash$` $name }}
{{- fail (printf "The salt in config.%s would be stored in a ConfigMap. Set REDOTAP_TABLES from a Secret, under `extraEnv`" $name) }}
{{- end }}
{{ $name }} = {{ toJson .value }}
{{- end }}
{{- end }}
