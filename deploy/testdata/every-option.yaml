image:
  tag: other
  pullPolicy: Always
  pullSecrets: [{name: pull}]
adminToken: {existingSecret: own-token, key: admin}
storeKey: {existingSecret: own-token, key: store}
tls: {existingSecret: tls}
datasets:
  app_logs: |
    name: app_logs
    time_field: Time
    fields:
      Time: timestamp
      RayID: string
deliver:
  args: [--retention=24h, --file-root=/srv/out]
  env:
    - name: FROM_A_KEY
      valueFrom:
        secretKeyRef: {name: keys, key: one}
  envFrom:
    - secretRef: {name: variables}
  secretFiles: [keys]
  volumeMounts: [{name: out, mountPath: /srv/out}]
  shutdownSeconds: 60
engine:
  image: own-engine:2
  binary: /usr/local/bin/flight-engine
  memoryPerProcess: 512MiB
persistence: {existingClaim: own-claim}
service:
  type: NodePort
  port: 443
  annotations: {example.com/note: service}
serviceAccount:
  annotations: {example.com/note: account}
pod:
  annotations: {eks.amazonaws.com/skip-containers: proxy}
  labels: {team: logs}
  volumes: [{name: out, emptyDir: {}}]
  nodeSelector: {disk: fast}
  tolerations: [{key: logs, operator: Exists}]
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 1
          preference:
            matchExpressions: [{key: logs, operator: Exists}]
monitoring:
  serviceMonitor:
    enabled: true
    labels: {release: prometheus}
    tlsConfig: {serverName: deliver.example.com}
  rules:
    enabled: true
    labels: {release: prometheus}
  dashboard: {enabled: true}
