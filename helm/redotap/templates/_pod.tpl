{{/* What the connector's pod and the pod of `helm test` share. */}}
{{- define "redotap.pod" -}}
serviceAccountName: {{ include "redotap.name" . }}
automountServiceAccountToken: false
# Kubernetes would add variables that begin with REDOTAP_.
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "priorityClassName" }}
{{- with get $.Values $field }}
{{ toYaml (dict $field .) }}
{{- end }}
{{- end }}
volumes:
  - name: config
    # Mounted whole, since a subPath would not follow a rotated Secret.
    projected:
      defaultMode: 0440
      sources:
        - configMap:
            name: {{ include "redotap.name" . }}
        {{- range $section, $files := .Values.files }}
        {{- range $setting, $file := $files }}
        - {{ hasKey $file "secret" | ternary "secret" "configMap" }}:
            name: {{ $file.secret | default $file.configMap | quote }}
            items:
              - key: {{ quote $file.key }}
                path: {{ printf "files/%s/%s" $section $setting | quote }}
        {{- end }}
        {{- end }}
  {{- with .Values.walletSecret }}
  - name: wallet
    secret:
      secretName: {{ quote . }}
      defaultMode: 0440
  {{- end }}
  - name: tmp
    emptyDir:
      sizeLimit: 256Mi
  - name: spill
    {{- if .Values.buffer.spillStorageClass }}
    ephemeral:
      volumeClaimTemplate:
        spec:
          accessModes: [ReadWriteOnce]
          storageClassName: {{ quote .Values.buffer.spillStorageClass }}
          resources:
            requests:
              storage: {{ .Values.buffer.spillSize }}
    {{- else }}
    emptyDir:
      sizeLimit: {{ .Values.buffer.spillSize }}
    {{- end }}
  {{- with .Values.extraVolumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "redotap.container" -}}
{{- $howToBuild := "Set image.repository. To make the image: docker build --file deploy/Dockerfile --tag REPOSITORY:TAG --push ." -}}
name: redotap
image: {{ printf "%s:%s" (required $howToBuild .Values.image.repository) (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext: {{- toYaml .Values.securityContext | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
env:
  - name: REDOTAP_CONFIG
    value: /etc/redotap/redotap.toml
  {{- if .Values.walletSecret }}
  - name: TNS_ADMIN
    value: /etc/oracle
  {{- end }}
  {{- with .Values.extraEnv }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
volumeMounts:
  - {name: config, mountPath: /etc/redotap, readOnly: true}
  {{- if .Values.walletSecret }}
  - {name: wallet, mountPath: /etc/oracle, readOnly: true}
  {{- end }}
  - {name: tmp, mountPath: /tmp}
  - {name: spill, mountPath: /var/lib/redotap}
  {{- with .Values.extraVolumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
