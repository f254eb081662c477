-- OCSF has no nulls, so push every field that this reads.
WITH requests AS (
  SELECT *,
    -- The ids of these methods are 1 to 9, and 99 is Other.
    coalesce(array_position(['CONNECT', 'DELETE', 'GET', 'HEAD', 'OPTIONS', 'POST', 'PUT', 'TRACE', 'PATCH'], ClientRequestMethod), 99) AS activity_id
  FROM http_requests
)
SELECT
  EdgeStartTimestamp / 1000000 AS time,
  4 AS category_uid,
  4002 AS class_uid,
  activity_id,
  CASE WHEN activity_id = 99 THEN ClientRequestMethod ELSE initcap(ClientRequestMethod) END AS activity_name,
  4002 * 100 + activity_id AS type_uid,
  1 AS severity_id, -- Informational
  CASE WHEN EdgeResponseStatus < 400 THEN 1 WHEN EdgeResponseStatus >= 400 THEN 2 ELSE 0 END AS status_id,
  {version: '1.6.0', uid: RayID, product: {vendor_name: 'Cloudflare', name: 'Logpush'}} AS metadata,
  {ip: ClientIP, port: ClientSrcPort} AS src_endpoint,
  {hostname: ClientRequestHost} AS dst_endpoint,
  -- http_method takes only those nine, and json_set adds no key for NULL.
  json_set(
    CAST({
      uid: RayID,
      version: ClientRequestProtocol,
      user_agent: ClientRequestUserAgent,
      length: ClientRequestBytes,
      url: {scheme: ClientRequestScheme, hostname: ClientRequestHost, path: ClientRequestPath}
    } AS JSON),
    'http_method', CASE WHEN activity_id <> 99 THEN ClientRequestMethod END
  ) AS http_request,
  {code: EdgeResponseStatus, length: EdgeResponseBytes} AS http_response
FROM requests
