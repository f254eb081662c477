sql_file: query.sql
timestamp_format: rfc3339
cases:
  - name: masks IPv4 and IPv6, scrubs the path, and leaves out all that is not listed
    input_file: sample.json
    output: |
      {"time": "2026-03-01T10:00:00Z", "ray_id": "a1", "client_network": "203.0.113.0", "country": "de", "device": "mobile",
       "method": "GET", "host": "shop.example.com", "path": "/cart", "status": 200, "bytes": 5120, "cache": "dynamic"}
      {"time": "2026-03-01T10:00:01Z", "ray_id": "a2", "client_network": "2001:db8:1::", "country": "fr", "device": "desktop",
       "method": "POST", "host": "shop.example.com", "path": "/unsubscribe/[email]", "status": 204, "bytes": 310, "cache": "dynamic"}
