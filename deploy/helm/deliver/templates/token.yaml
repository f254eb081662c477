{{- if not .Values.adminToken.existingSecret }}
{{- $key := .Values.adminToken.key }}
{{- $existing := lookup "v1" "Secret" .Release.Namespace (include "deliver.tokenSecret" .) }}
apiVersion: v1
kind: Secret
{{ include "deliver.metadata" (dict "root" . "suffix" "-admin") }}
data:
  {{ quote $key }}: {{ dig "data" $key (randAlphaNum 48 | b64enc) $existing | quote }}
{{- end }}
