# The reference query in Benthos: one mapping, each request as one batch, and no disk.
http:
  address: ${ADDRESS}
logger:
  level: WARN
metrics:
  none: {}

input:
  http_server:
    path: /ingest/http_requests
    timeout: 60s

pipeline:
  threads: -1
  processors:
    - decompress:
        algorithm: gzip
    - unarchive:
        format: lines
    - mapping: |
        root = if this.ClientRequestHost == "internal.example.com" ||
          this.ClientRequestHost == "health.example.com" ||
          this.ClientRequestPath.has_prefix("/healthz") ||
          this.ClientRequestPath.has_prefix("/metrics") {
          deleted()
        } else {
          {
            "unix_ts": this.EdgeStartTimestamp.ts_unix(),
            "redacted_ip": this.ClientIP.re_replace_all("\\.\\d+\\.\\d+$", ".XXX.XXX"),
            "method": this.ClientRequestMethod.uppercase(),
            "status": this.EdgeResponseStatus,
            "ray_id": this.RayID,
            "provider": "cloudflare",
            "request": {"host": this.ClientRequestHost, "path": this.ClientRequestPath},
            "is_server_error": this.EdgeResponseStatus >= 500
          }
        }
    - archive:
        format: lines
    - compress:
        algorithm: gzip
        level: 1

output:
  http_client:
    url: ${SINK_URL}
    verb: POST
    timeout: 60s
    headers:
      Content-Encoding: gzip
