{{- $monitor := .Values.monitoring.serviceMonitor }}
{{- if $monitor.enabled }}
{{- if and .Values.tls.existingSecret (not $monitor.tlsConfig) }}
{{- fail "set monitoring.serviceMonitor.tlsConfig: Prometheus scrapes the pod's address, which the certificate does not name" }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "deliver.metadata" (dict "root" . "labels" $monitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "deliver.selector" . | nindent 6 }}
  endpoints:
    - port: {{ include "deliver.scheme" . }}
      scheme: {{ include "deliver.scheme" . }}
      path: /metrics
      interval: {{ quote $monitor.interval }}
      {{- with $monitor.tlsConfig }}
      tlsConfig:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
