apiVersion: v1
kind: ServiceAccount
{{ include "deliver.metadata" (dict "root" . "annotations" .Values.serviceAccount.annotations) }}
automountServiceAccountToken: false
