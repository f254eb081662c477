SELECT
  Datetime AS time, RayID AS ray_id, Action AS action, Source || ':' || RuleID AS rule,
  named_struct('ip', ClientIP, 'country', upper(ClientCountry), 'asn', ClientASN) AS client,
  ClientRequestScheme || '://' || ClientRequestHost || ClientRequestPath AS url,
  ClientRequestUserAgent LIKE 'Mozilla/%' AS is_browser
FROM firewall_events
WHERE Action <> 'allow'
