{{- if .Values.cluster.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "deliver.metadata" (dict "root" .) }}
spec:
  maxUnavailable: {{ .Values.cluster.maxUnavailable }}
  # No pod is ready while Kafka or the database is down, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "deliver.selector" . | nindent 6 }}
{{- end }}
