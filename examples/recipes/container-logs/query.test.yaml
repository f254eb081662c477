sql_file: query.sql
datasets: [dataset.yaml]
timestamp_format: rfc3339
cases:
  - name: lifts JSON, keeps a plain line, and drops debug output
    input_file: sample.json
    output: |
      {"time": "2026-03-01T10:00:00Z", "namespace": "shop", "pod": "web-0", "stream": "stdout", "level": "error",
       "message": "no card on file for [email]", "client_network": "203.0.113.0",
       "fields": {"status": 402, "trace_id": "t1", "user": {"plan": "pro"}}}
      {"time": "2026-03-01T10:00:02Z", "namespace": "shop", "pod": "web-1", "stream": "stderr", "level": null,
       "message": "panic: cannot reach [ip]", "client_network": null, "fields": null}

  - name: sends nothing of JSON that was cut short
    input: |
      {"stream": "stdout", "log": "{\"password\":\"made-up\",\"msg\":\"hel"}
    output: |
      {"time": null, "namespace": null, "pod": null, "stream": "stdout", "level": null, "message": null, "client_network": null, "fields": null}
