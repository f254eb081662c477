{{- $cluster := .Values.cluster }}
{{- if $cluster.enabled }}
{{- $_ := required "set cluster.existingSecret: a Secret with the keys kafka, database and bucket" $cluster.existingSecret }}
{{- $_ = required "set storeKey.existingSecret: a cluster's pods share the key, and have no volume to keep one on" .Values.storeKey.existingSecret }}
apiVersion: apps/v1
kind: Deployment
{{ include "deliver.metadata" (dict "root" .) }}
spec:
  {{- if not $cluster.autoscaling.enabled }}
  replicas: {{ $cluster.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels:
      {{- include "deliver.selector" . | nindent 6 }}
  template:
    {{- include "deliver.pod" . | nindent 4 }}
        - name: data
          emptyDir: {sizeLimit: {{ quote $cluster.scratchSize }}}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "deliver.selector" . | nindent 14 }}
{{- end }}
