image:
  # Required. No image is published: build deploy/Dockerfile, and push it where your cluster can pull.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Such as [{name: my-pull-secret}].
  pullSecrets: []

adminToken:
  # A Secret that holds the token. Without one, the chart makes a token and keeps it across
  # upgrades. Tools that only render the chart, as Argo CD does, need this set.
  existingSecret: ""
  key: token

storeKey:
  # A Secret that holds the key that encrypts destinations: 32 or more random characters. Without one, the
  # first start makes a key on the volume. The chart makes none, since a new rendering could replace it.
  existingSecret: ""
  key: key

tls:
  # A kubernetes.io/tls Secret. With one, the port serves HTTPS.
  existingSecret: ""

# Dataset specifications of your own: --set-file datasets.app_logs=app_logs.yaml
datasets: {}

# The container that runs `deliver serve`. Nothing here reaches the sidecar.
deliver:
  # More flags, such as [--retention=24h].
  args: []
  # As in a container's spec. Use secretKeyRef and secretRef for secrets.
  env: []
  envFrom: []
  # Names of Secrets. Each key becomes the file /etc/deliver/secrets/NAME/KEY.
  secretFiles: []
  # Mounts of the volumes under pod.volumes.
  volumeMounts: []
  # How long a shutdown may drain. The pod's grace period is 15 s more.
  shutdownSeconds: 25
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 1Gi}

# The sidecar, in which SQL runs.
engine:
  # A whole image reference, if it is not the one above.
  image: ""
  # The engine's path in that image, if it is not the flight-engine beside engine-host.
  binary: ""
  # If set, an engine binary with another SHA-256 is refused.
  sha256: ""
  # The cap of one engine process. Two usually run, and the limit below covers them all.
  memoryPerProcess: 1GiB
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 3Gi}

# Many pods on your Kafka, PostgreSQL and bucket, in place of one pod with a volume. It needs storeKey too.
cluster:
  enabled: false
  # A Secret with the keys kafka, database and bucket, for DELIVER_KAFKA, DELIVER_DATABASE and DELIVER_BUCKET.
  existingSecret: ""
  # With autoscaling, the fewest.
  replicas: 3
  # Of each new topic. A dataset's jobs run on at most this many pods.
  partitions: 12
  # Each pod's disk for large requests in progress.
  scratchSize: 10Gi
  # How many pods a node's drain may take at once: a number or a percentage.
  maxUnavailable: 1
  # This needs KEDA, the metrics server, and a Prometheus that scrapes as monitoring.serviceMonitor does.
  autoscaling:
    enabled: false
    prometheusAddress: ""
    # The default is the number of partitions.
    maxReplicas: 0
    # Pods are added while a healthy job is further behind. Keep it above your longest max_upload_interval_seconds.
    lagSeconds: 360
    # And while they use more of their CPU requests.
    cpuPercent: 75

# Without a cluster, the volume for the log and the store. It outlives `helm uninstall`.
persistence:
  size: 50Gi
  # The default is the cluster's default class.
  storageClass: ""
  existingClaim: ""

service:
  type: ClusterIP
  port: 8080
  annotations: {}

serviceAccount:
  # Such as a cloud role for destinations.
  annotations: {}

pod:
  annotations: {}
  labels: {}
  volumes: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  # Both containers must run as one user, since the engines' sockets are private to it.
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    # Otherwise each start would open every file of the log to the group.
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}

monitoring:
  # These two need the Prometheus Operator. Their labels are for its selectors.
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
    # Required with tls.existingSecret, such as {serverName: deliver.example.com}.
    tlsConfig: {}
  rules:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
