SELECT
  "Timestamp" AS time, lower(QueryName) AS name, split_part(QueryName, '.', 1) AS label,
  CASE QueryType WHEN 1 THEN 'A' WHEN 28 THEN 'AAAA' WHEN 33 THEN 'SRV' ELSE 'other' END AS type,
  ResponseCode <> 0 AS failed, SourceIP AS source, ColoCode AS colo
FROM dns_logs
WHERE NOT ResponseCached
