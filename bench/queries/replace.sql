SELECT * REPLACE (
  regexp_replace(ClientIP, '\.\d+\.\d+$', '.XXX.XXX') AS ClientIP,
  split_part(ClientRequestURI, '?', 1) AS ClientRequestURI
)
FROM http_requests
