{{- /* It spills nothing, and a volume would outlast the test. */}}
{{- $values := mergeOverwrite (deepCopy .Values) (dict "buffer" (dict "spillStorageClass" "")) -}}
apiVersion: v1
kind: Pod
{{ include "redotap.metadata" (dict "root" . "suffix" "-check" "labels" .Values.podLabels "annotations" (dict "helm.sh/hook" "test")) }}
spec:
  {{- include "redotap.pod" (dict "Values" $values "Release" .Release) | nindent 2 }}
  {{- with .Values.affinity.nodeAffinity }}
  affinity:
    nodeAffinity: {{- toYaml . | nindent 6 }}
  {{- end }}
  restartPolicy: Never
  containers:
    - {{ include "redotap.container" . | indent 6 | trim }}
      args: [check]
      resources: {{- toYaml .Values.resources | nindent 8 }}
