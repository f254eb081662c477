# Try it:
#   export OUT=$PWD/out
#   deliver serve --file-root "$OUT" --apply deliver.yaml &
#   deliver push --dataset app_logs app_logs.ndjson
#   deliver tail errors --since 1h
datasets:
  - app_logs.yaml

transformers:
  - name: errors
    description: Failed requests, without who made them
    sql_file: errors.sql

jobs:
  - name: errors
    dataset: app_logs
    transformer: errors
    destination_conf: file://${env:OUT}/errors/{DATE}
    output_options:
      timestamp_format: rfc3339
    max_upload_interval_seconds: 1
    enabled: true

  - name: slow-requests
    dataset: app_logs
    filter:
      where: {key: duration_ms, operator: geq, value: 1000}
    destination_conf: file://${env:OUT}/slow/{DATE}
    output_options:
      output_type: csv
      field_names: [path, duration_ms]
    max_upload_interval_seconds: 1
    enabled: true
