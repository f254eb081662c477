sql_file: errors.sql
datasets: [app_logs.yaml]
timestamp_format: rfc3339
cases:
  - name: keeps errors, without the user
    input_file: app_logs.ndjson
    output: |
      {"time": "2026-03-01T10:00:01Z", "path": "/checkout", "status": 502}

  - name: holds a status that is not a number
    input: |
      {"path": "/cart", "status": "unknown"}
    output: ""
    held: 1
