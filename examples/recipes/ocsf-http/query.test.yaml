sql_file: query.sql
cases:
  - name: maps a method that has an id, and one that has none
    input_file: sample.json
    output: |
      {"time": 1772359200250, "category_uid": 4, "class_uid": 4002, "activity_id": 9, "activity_name": "Patch", "type_uid": 400209,
       "severity_id": 1, "status_id": 1,
       "metadata": {"version": "1.6.0", "uid": "c1", "product": {"vendor_name": "Cloudflare", "name": "Logpush"}},
       "src_endpoint": {"ip": "203.0.113.77", "port": 50412}, "dst_endpoint": {"hostname": "api.example.com"},
       "http_request": {"uid": "c1", "version": "HTTP/2", "user_agent": "curl/8.5.0", "length": 640, "http_method": "PATCH",
                        "url": {"scheme": "https", "hostname": "api.example.com", "path": "/items/7"}},
       "http_response": {"code": 200, "length": 912}}
      {"time": 1772359201000, "category_uid": 4, "class_uid": 4002, "activity_id": 99, "activity_name": "PROPFIND", "type_uid": 400299,
       "severity_id": 1, "status_id": 2,
       "metadata": {"version": "1.6.0", "uid": "c2", "product": {"vendor_name": "Cloudflare", "name": "Logpush"}},
       "src_endpoint": {"ip": "2001:db8::7", "port": 40100}, "dst_endpoint": {"hostname": "example.com"},
       "http_request": {"uid": "c2", "version": "HTTP/1.1", "user_agent": "", "length": 200,
                        "url": {"scheme": "http", "hostname": "example.com", "path": "/"}},
       "http_response": {"code": 405, "length": 150}}
