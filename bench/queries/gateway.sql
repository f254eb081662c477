SELECT
  Datetime AS time, split_part(Email, '@', 2) AS organization, DeviceID AS device, HTTPMethod AS method,
  split_part(URL, '?', 1) AS url, HTTPStatusCode / 100 AS status_class, Action AS action,
  PolicyName AS policy, CategoryNames AS categories
FROM gateway_http
WHERE HTTPHost NOT LIKE 'internal.%'
