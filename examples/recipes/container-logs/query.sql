SELECT
  time,
  kubernetes->>'namespace_name' AS namespace,
  kubernetes->>'pod_name' AS pod,
  stream,
  lower(log->>'level') AS level,
  -- A line that does not look like JSON, such as a stack trace, is its own message. One that is JSON cut
  -- short gives none, since it may have any of the keys that are left out.
  scrub(CASE WHEN log ~ '^\s*\{' THEN coalesce(log->>'msg', log->>'message') ELSE rtrim(log, E'\r\n') END) AS message,
  mask_ip(log->>'client_ip') AS client_network,
  json_keep(log, 'trace_id', 'status', 'duration_ms', 'user.plan') AS fields
FROM container_logs
-- Without coalesce, every plain line would go too.
WHERE coalesce(lower(log->>'level'), '') NOT IN ('debug', 'trace')
