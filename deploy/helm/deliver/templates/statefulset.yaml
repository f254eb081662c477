{{- if not .Values.cluster.enabled }}
# A StatefulSet, since it never runs an old pod and its replacement at once.
apiVersion: apps/v1
kind: StatefulSet
{{ include "deliver.metadata" (dict "root" .) }}
spec:
  replicas: 1
  serviceName: {{ include "deliver.name" . }}
  # Otherwise an upgrade that mends a broken pod would wait for that pod to be ready.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "deliver.selector" . | nindent 6 }}
  template:
    {{- include "deliver.pod" . | nindent 4 }}
        - name: data
          persistentVolumeClaim:
            claimName: {{ .Values.persistence.existingClaim | default (include "deliver.name" .) | quote }}
{{- end }}
