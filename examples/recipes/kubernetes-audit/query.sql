WITH events AS (
  SELECT *,
    "user"->>'username' AS username,
    objectRef->>'resource' AS resource,
    json_get_int(responseStatus, 'code') AS code
  FROM kubernetes_audit
  -- Each request is logged again at a later stage, with its outcome.
  WHERE stage IS DISTINCT FROM 'RequestReceived'
)
SELECT
  requestReceivedTimestamp AS time,
  auditID AS id,
  stage,
  username,
  impersonatedUser->>'username' AS acting_as,
  sourceIPs AS source_ips,
  verb,
  json_keep(objectRef, 'namespace', 'resource', 'subresource', 'name') AS object,
  -- The query of an exec has its command line, and so perhaps a password.
  url_keep_params(requestURI, 'container') AS uri,
  code,
  annotations->>'authorization.k8s.io/decision' AS decision
FROM events
-- Only what is known to be routine is dropped. Service accounts are not, since they are what gets stolen.
WHERE (
  (username LIKE 'system:node:%' OR username IN ('system:apiserver', 'system:kube-controller-manager', 'system:kube-scheduler'))
  AND impersonatedUser IS NULL
  AND code < 400
  AND resource IS DISTINCT FROM 'secrets'
  AND objectRef->>'subresource' IS NULL
  AND (verb IN ('get', 'list', 'watch') OR resource = 'leases')
) IS NOT TRUE
