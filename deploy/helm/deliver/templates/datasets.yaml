{{- if .Values.datasets }}
apiVersion: v1
kind: ConfigMap
{{ include "deliver.metadata" (dict "root" . "suffix" "-datasets") }}
data:
  {{- range $name, $specification := .Values.datasets }}
  {{ $name }}.yaml: {{ toJson $specification }}
  {{- end }}
{{- end }}
