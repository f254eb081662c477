-- Keeps only the network of each client address: the first 24 bits of IPv4, and 48 of IPv6.
-- A value that is neither becomes NULL, so that no address passes through whole.
SELECT
  EdgeStartTimestamp AS time,
  mask_ip(ClientIP) AS client_network,
  ClientRequestMethod AS method,
  ClientRequestHost AS host,
  ClientRequestPath AS path,
  EdgeResponseStatus AS status
FROM http_requests
WHERE coalesce(ClientRequestPath, '') NOT LIKE '/healthz%'
