{{/* The pod's template, but for the volume named "data", which the workload appends. */}}
{{- define "deliver.pod" -}}
metadata:
  labels:
    {{- merge (include "deliver.selector" . | fromYaml) .Values.pod.labels | toYaml | nindent 4 }}
  annotations:
    {{- $annotations := deepCopy .Values.pod.annotations }}
    {{- $_ := set $annotations "kubectl.kubernetes.io/default-container" "deliver" }}
    {{- $_ = set $annotations "checksum/datasets" (toJson .Values.datasets | sha256sum) }}
    {{- /* These webhooks give cloud credentials to every container that is not listed. */}}
    {{- range $key, $separator := dict "eks.amazonaws.com/skip-containers" "," "azure.workload.identity/skip-containers" ";" }}
    {{- $_ = set $annotations $key (list "engine" (get $annotations $key) | compact | join $separator) }}
    {{- end }}
    {{- toYaml $annotations | nindent 4 }}
spec:
  serviceAccountName: {{ include "deliver.name" . }}
  automountServiceAccountToken: false
  # A Service named deliver would otherwise set DELIVER_* variables.
  enableServiceLinks: false
  terminationGracePeriodSeconds: {{ add .Values.deliver.shutdownSeconds 15 }}
  securityContext:
    {{- toYaml .Values.pod.securityContext | nindent 4 }}
  {{- with .Values.image.pullSecrets }}
  imagePullSecrets:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- range $key, $value := pick .Values.pod "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- if $value }}
  {{- dict $key $value | toYaml | nindent 2 }}
  {{- end }}
  {{- end }}
  initContainers:
    - {{ include "deliver.engineContainer" . | indent 6 | trim }}
  containers:
    - {{ include "deliver.serverContainer" . | indent 6 | trim }}
  volumes:
    - name: sockets
      emptyDir: {medium: Memory, sizeLimit: 1Mi}
    - name: tmp
      emptyDir: {}
    {{- if .Values.datasets }}
    - name: datasets
      configMap: {name: {{ include "deliver.name" . }}-datasets}
    {{- end }}
    {{- with .Values.tls.existingSecret }}
    - name: tls
      secret: {secretName: {{ quote . }}, defaultMode: 288} # 0440
    {{- end }}
    {{- range $i, $name := .Values.deliver.secretFiles }}
    - name: secret-{{ $i }}
      secret: {secretName: {{ quote $name }}, defaultMode: 288} # 0440
    {{- end }}
    {{- with .Values.pod.volumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{- define "deliver.socketFolder" }}/run/deliver{{ end }}
{{- define "deliver.socket" }}{{ include "deliver.socketFolder" . }}/host.sock{{ end }}

{{- define "deliver.confinement" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/*
A native sidecar: Kubernetes starts it first, and stops it after the server has drained. It has no
startup or readiness probe, which would keep the server from taking records in while the engine is down.
*/}}
{{- define "deliver.engineContainer" -}}
name: engine
restartPolicy: Always
image: {{ .Values.engine.image | default (include "deliver.image" .) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
command: [engine-host]
args:
  - --socket={{ include "deliver.socket" . }}
  {{- with .Values.engine.binary }}
  - {{ printf "--engine=%s" . | quote }}
  {{- end }}
livenessProbe:
  exec:
    command: [engine-host, ping, --socket={{ include "deliver.socket" . }}]
  timeoutSeconds: 5
resources:
  {{- toYaml .Values.engine.resources | nindent 2 }}
{{ include "deliver.confinement" . }}
volumeMounts:
  - {name: sockets, mountPath: {{ include "deliver.socketFolder" . }}}
{{- end }}

{{- define "deliver.serverContainer" -}}
{{- $scheme := include "deliver.scheme" . | upper -}}
name: deliver
image: {{ include "deliver.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
command: [deliver]
args:
  - serve
  # A folder of its own, since the volume's root belongs to root.
  - --data=/var/lib/deliver/data
  - --listen=:8080
  - --log-format=json
  - --shutdown-timeout={{ .Values.deliver.shutdownSeconds }}s
  - --engine-host={{ include "deliver.socket" . }}
  - --engine-memory={{ .Values.engine.memoryPerProcess }}
  {{- with .Values.engine.sha256 }}
  - --engine-sha256={{ . }}
  {{- end }}
  {{- if .Values.tls.existingSecret }}
  - --tls-cert=/etc/deliver/tls/tls.crt
  - --tls-key=/etc/deliver/tls/tls.key
  {{- end }}
  {{- range $name, $_ := .Values.datasets }}
  - --dataset=/etc/deliver/datasets/{{ $name }}.yaml
  {{- end }}
  {{- if .Values.cluster.enabled }}
  - --kafka-partitions={{ .Values.cluster.partitions }}
  {{- end }}
  {{- with .Values.deliver.args }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
env:
  - name: DELIVER_TOKEN
    valueFrom:
      secretKeyRef: {name: {{ include "deliver.tokenSecret" . | quote }}, key: {{ quote .Values.adminToken.key }}}
  {{- with .Values.storeKey.existingSecret }}
  - name: DELIVER_STORE_KEY
    valueFrom:
      secretKeyRef: {name: {{ quote . }}, key: {{ quote $.Values.storeKey.key }}}
  {{- end }}
  {{- if .Values.cluster.enabled }}
  {{- range $key := list "kafka" "database" "bucket" }}
  - name: DELIVER_{{ upper $key }}
    valueFrom:
      secretKeyRef: {name: {{ quote $.Values.cluster.existingSecret }}, key: {{ $key }}}
  {{- end }}
  {{- end }}
  {{- with .Values.deliver.env }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- with .Values.deliver.envFrom }}
envFrom:
  {{- toYaml . | nindent 2 }}
{{- end }}
ports:
  - {name: http, containerPort: 8080}
{{- if .Values.cluster.enabled }}
# The Service takes a moment to stop sending to a pod that is leaving.
lifecycle:
  preStop:
    exec: {command: [sleep, "5"]}
{{- end }}
# Ten minutes, for the recovery of a large log.
startupProbe:
  httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
  periodSeconds: 2
  failureThreshold: 300
livenessProbe:
  httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
  timeoutSeconds: 5
resources:
  {{- toYaml .Values.deliver.resources | nindent 2 }}
{{ include "deliver.confinement" . }}
volumeMounts:
  - {name: data, mountPath: /var/lib/deliver}
  - {name: sockets, mountPath: {{ include "deliver.socketFolder" . }}}
  - {name: tmp, mountPath: /tmp}
  {{- if .Values.datasets }}
  - {name: datasets, mountPath: /etc/deliver/datasets, readOnly: true}
  {{- end }}
  {{- if .Values.tls.existingSecret }}
  - {name: tls, mountPath: /etc/deliver/tls, readOnly: true}
  {{- end }}
  {{- range $i, $name := .Values.deliver.secretFiles }}
  - {name: secret-{{ $i }}, mountPath: {{ printf "/etc/deliver/secrets/%s" $name | quote }}, readOnly: true}
  {{- end }}
  {{- with .Values.deliver.volumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
