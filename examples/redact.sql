-- Keeps only the network of each client address: the first 16 bits of IPv4, and 32 of IPv6.
-- A value that is neither becomes NULL, so that no address passes through whole.
SELECT
  EdgeStartTimestamp AS time,
  CASE
    WHEN regexp_like(ClientIP, '^\d+\.\d+\.\d+\.\d+$')
      THEN concat(split_part(ClientIP, '.', 1), '.', split_part(ClientIP, '.', 2), '.XXX.XXX')
    WHEN regexp_like(ClientIP, '^([0-9A-Fa-f]{0,4}:){2}')
      THEN concat(split_part(ClientIP, ':', 1), ':', split_part(ClientIP, ':', 2), ':XXXX')
  END AS client_network,
  ClientRequestMethod AS method,
  ClientRequestHost AS host,
  ClientRequestPath AS path,
  EdgeResponseStatus AS status
FROM http_requests
WHERE coalesce(ClientRequestPath, '') NOT LIKE '/healthz%'
