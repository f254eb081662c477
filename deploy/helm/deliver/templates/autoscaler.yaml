{{- $cluster := .Values.cluster }}
{{- $scaling := $cluster.autoscaling }}
{{- if $scaling.enabled }}
{{- if not $cluster.enabled }}{{ fail "cluster.autoscaling needs cluster.enabled" }}{{ end }}
{{- $most := $scaling.maxReplicas | default $cluster.partitions }}
{{- if lt (int $most) (int $cluster.replicas) }}{{ fail "cluster.autoscaling.maxReplicas, by default cluster.partitions, is below cluster.replicas" }}{{ end }}
{{- $own := printf "{namespace=%q, job=%q}" .Release.Namespace (include "deliver.name" .) }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
{{ include "deliver.metadata" (dict "root" .) }}
spec:
  scaleTargetRef:
    name: {{ include "deliver.name" . }}
  minReplicaCount: {{ $cluster.replicas }}
  maxReplicaCount: {{ $most }}
  triggers:
    - type: prometheus
      # Every pod reports the whole cluster's lag, so it is not to be divided among them.
      metricType: Value
      metadata:
        serverAddress: {{ required "set cluster.autoscaling.prometheusAddress" $scaling.prometheusAddress | quote }}
        threshold: {{ quote $scaling.lagSeconds }}
        # More pods would not help a job that is disabled or failing.
        query: >-
          max(
          deliver_job_lag_seconds{{ $own }}
          and on (job_id) deliver_job_enabled{{ $own }} == 1
          unless on (job_id) deliver_job_failing_seconds{{ $own }} > 0
          ) or vector(0)
    # Lag is low whenever there are enough pods, so alone it would take them away again.
    - type: cpu
      metricType: Utilization
      metadata:
        value: {{ quote $scaling.cpuPercent }}
{{- end }}
