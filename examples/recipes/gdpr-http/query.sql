-- An allow-list, so that a field added to the logs later stays out.
-- To count visitors, add pseudonym(ClientIP, 'main'), and treat that as personal data.
SELECT
  EdgeStartTimestamp AS time,
  RayID AS ray_id,
  mask_ip(ClientIP) AS client_network,
  ClientCountry AS country,
  ClientDeviceType AS device,
  ClientRequestMethod AS method,
  ClientRequestHost AS host,
  -- Paths can name people too. scrub finds addresses and tokens, but not names or ids.
  scrub(ClientRequestPath) AS path,
  EdgeResponseStatus AS status,
  EdgeResponseBytes AS bytes,
  CacheCacheStatus AS cache
FROM http_requests
