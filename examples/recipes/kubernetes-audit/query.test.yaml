sql_file: query.sql
datasets: [dataset.yaml]
timestamp_format: rfc3339
cases:
  - name: drops a lease and an early stage, and keeps a new secret, a denial and an exec, without their contents
    input_file: sample.json
    output: |
      {"time": "2026-03-01T10:00:00Z", "id": "k1", "stage": "ResponseComplete", "username": "deployer", "acting_as": null,
       "source_ips": ["198.51.100.7"], "verb": "create", "object": {"namespace": "shop", "resource": "secrets", "name": "db"},
       "uri": "/api/v1/namespaces/shop/secrets", "code": 201, "decision": "allow"}
      {"time": "2026-03-01T10:00:02Z", "id": "k3", "stage": "ResponseComplete", "username": "system:node:n1", "acting_as": null,
       "source_ips": ["10.0.0.5"], "verb": "list", "object": {"resource": "configmaps"},
       "uri": "/api/v1/configmaps", "code": 403, "decision": "forbid"}
      {"time": "2026-03-01T10:00:03Z", "id": "k4", "stage": "ResponseStarted", "username": "oncall", "acting_as": "admin",
       "source_ips": ["198.51.100.8"], "verb": "get", "object": {"namespace": "shop", "resource": "pods", "subresource": "exec", "name": "db-0"},
       "uri": "/api/v1/namespaces/shop/pods/db-0/exec?container=db", "code": 101, "decision": "allow"}
