{{- if .Values.monitoring.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
{{ include "deliver.metadata" (dict "root" . "suffix" "-dashboard" "labels" .Values.monitoring.dashboard.labels) }}
data:
  deliver.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
