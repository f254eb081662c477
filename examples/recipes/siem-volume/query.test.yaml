sql_file: query.sql
timestamp_format: rfc3339
cases:
  - name: samples routine requests, and keeps errors, blocks, rule matches and what it cannot judge
    input_file: sample.json
    output: |
      {"EdgeStartTimestamp": "2026-03-01T10:00:00Z", "RayID": "b407", "ClientIP": "203.0.113.77", "ClientCountry": "de", "ClientRequestMethod": "GET",
       "ClientRequestHost": "example.com", "ClientRequestURI": "/", "ClientRequestUserAgent": "curl/8.5.0", "EdgeResponseStatus": 200,
       "OriginResponseStatus": 200, "SecurityAction": "", "SecurityActions": [], "SecurityRuleID": "", "weight": 100}
      {"EdgeStartTimestamp": "2026-03-01T10:00:00Z", "RayID": "error", "ClientIP": "203.0.113.77", "ClientCountry": "de", "ClientRequestMethod": "GET",
       "ClientRequestHost": "example.com", "ClientRequestURI": "/pay", "ClientRequestUserAgent": "curl/8.5.0", "EdgeResponseStatus": 502,
       "OriginResponseStatus": 0, "SecurityAction": "", "SecurityActions": [], "SecurityRuleID": "", "weight": 1}
      {"EdgeStartTimestamp": "2026-03-01T10:00:00Z", "RayID": "stale", "ClientIP": "203.0.113.77", "ClientCountry": "de", "ClientRequestMethod": "GET",
       "ClientRequestHost": "example.com", "ClientRequestURI": "/", "ClientRequestUserAgent": "curl/8.5.0", "EdgeResponseStatus": 200,
       "OriginResponseStatus": 503, "SecurityAction": "", "SecurityActions": [], "SecurityRuleID": "", "weight": 1}
      {"EdgeStartTimestamp": "2026-03-01T10:00:00Z", "RayID": "blocked", "ClientIP": "203.0.113.77", "ClientCountry": "de", "ClientRequestMethod": "GET",
       "ClientRequestHost": "example.com", "ClientRequestURI": "/", "ClientRequestUserAgent": "curl/8.5.0", "EdgeResponseStatus": 403,
       "OriginResponseStatus": 0, "SecurityAction": "block", "SecurityActions": ["block"], "SecurityRuleID": "r1", "weight": 1}
      {"EdgeStartTimestamp": "2026-03-01T10:00:00Z", "RayID": "logged", "ClientIP": "203.0.113.77", "ClientCountry": "de", "ClientRequestMethod": "GET",
       "ClientRequestHost": "example.com", "ClientRequestURI": "/", "ClientRequestUserAgent": "curl/8.5.0", "EdgeResponseStatus": 200,
       "OriginResponseStatus": 200, "SecurityAction": "", "SecurityActions": ["skip", "log"], "SecurityRuleID": "", "weight": 1}
      {"EdgeStartTimestamp": "2026-03-01T10:00:00Z", "RayID": "unknown", "ClientIP": "203.0.113.77", "ClientCountry": "de", "ClientRequestMethod": "GET",
       "ClientRequestHost": "example.com", "ClientRequestURI": "/", "ClientRequestUserAgent": "curl/8.5.0", "EdgeResponseStatus": null,
       "OriginResponseStatus": null, "SecurityAction": "", "SecurityActions": [], "SecurityRuleID": "", "weight": 1}
