apiVersion: v1
kind: Service
{{ include "deliver.metadata" (dict "root" . "annotations" .Values.service.annotations) }}
spec:
  type: {{ .Values.service.type }}
  {{- if not .Values.cluster.enabled }}
  # A pod is unready while its sidecar restarts, yet it can take records in, and there is no other.
  publishNotReadyAddresses: true
  {{- end }}
  selector:
    {{- include "deliver.selector" . | nindent 4 }}
  ports:
    - name: {{ include "deliver.scheme" . }}
      port: {{ .Values.service.port }}
      targetPort: http
