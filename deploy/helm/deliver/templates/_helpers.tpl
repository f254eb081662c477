{{/* The alert on a failed scrape expects this ending. A StatefulSet's pods need the length. */}}
{{- define "deliver.name" -}}
{{- $name := regexMatch "(^|-)deliver$" .Release.Name | ternary .Release.Name (printf "%s-deliver" .Release.Name) -}}
{{- if gt (len $name) 52 }}{{ fail (printf "the name %s has over 52 characters: shorten the release's name" $name) }}{{ end -}}
{{- $name -}}
{{- end }}

{{- define "deliver.selector" -}}
app.kubernetes.io/name: deliver
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "deliver.labels" -}}
{{ include "deliver.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* An object's metadata. Takes "root" and, optionally, a name's "suffix", "labels" and "annotations". */}}
{{- define "deliver.metadata" -}}
metadata:
  name: {{ include "deliver.name" .root }}{{ .suffix }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    {{- merge (include "deliver.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- define "deliver.image" -}}
{{ required "set image.repository: no image is published, so build deploy/Dockerfile and push it" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "deliver.tokenSecret" -}}
{{ .Values.adminToken.existingSecret | default (printf "%s-admin" (include "deliver.name" .)) }}
{{- end }}

{{- define "deliver.scheme" -}}
{{ if .Values.tls.existingSecret }}https{{ else }}http{{ end }}
{{- end }}
