apiVersion: v1
kind: ServiceAccount
{{ include "redotap.metadata" (dict "root" . "annotations" .Values.serviceAccount.annotations) }}
automountServiceAccountToken: false
