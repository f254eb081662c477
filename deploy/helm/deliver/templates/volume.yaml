{{- if not (or .Values.persistence.existingClaim .Values.cluster.enabled) }}
# Not a volumeClaimTemplate, whose size an upgrade could not change.
apiVersion: v1
kind: PersistentVolumeClaim
{{ include "deliver.metadata" (dict "root" . "annotations" (dict "helm.sh/resource-policy" "keep")) }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ quote .Values.persistence.size }}
{{- end }}
