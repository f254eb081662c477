-- Nine jobs to run beside the reference query, with a blank line between them.
SELECT RayID AS ray_id, ClientRequestHost AS host, EdgeResponseStatus AS status
FROM http_requests WHERE EdgeResponseStatus >= 500

SELECT RayID AS ray_id, ClientRequestPath AS missing
FROM http_requests WHERE EdgeResponseStatus = 404

SELECT RayID AS ray_id, ClientIP AS writer, ClientRequestPath AS path
FROM http_requests WHERE upper(ClientRequestMethod) = 'POST'

SELECT RayID AS ray_id, lower(ClientRequestUserAgent) AS agent FROM http_requests

SELECT RayID AS ray_id, 'https://' || ClientRequestHost || ClientRequestPath AS url FROM http_requests

SELECT RayID AS ray_id, extract(epoch FROM to_timestamp(EdgeStartTimestamp)) AS second, EdgeResponseStatus < 400 AS ok
FROM http_requests

SELECT RayID AS ray_id, regexp_replace(ClientRequestPath, '[0-9]+', ':id', 'g') AS route
FROM http_requests WHERE ClientRequestPath LIKE '/api%'

SELECT RayID AS ray_id,
  CASE WHEN EdgeResponseStatus >= 500 THEN 'error' WHEN EdgeResponseStatus >= 400 THEN 'warning' ELSE 'info' END AS level
FROM http_requests

SELECT RayID AS ray_id, named_struct('ip', ClientIP, 'method', ClientRequestMethod) AS client
FROM http_requests WHERE ClientRequestUserAgent LIKE '%Mozilla%'
