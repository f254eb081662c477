WITH judged AS (
  SELECT *,
    -- A record that does not show itself to be routine is kept, so a missing status loses nothing.
    (EdgeResponseStatus BETWEEN 100 AND 399
      AND coalesce(OriginResponseStatus, 0) < 400
      AND coalesce(SecurityAction, '') IN ('', 'allow', 'skip')
      AND array_has_all(['allow', 'skip'], coalesce(SecurityActions, ['allow']))
      AND RayID IS NOT NULL) IS TRUE AS is_routine
  FROM http_requests
)
SELECT
  EdgeStartTimestamp, RayID, ClientIP, ClientCountry, ClientRequestMethod, ClientRequestHost,
  url_keep_params(ClientRequestURI) AS ClientRequestURI,
  ClientRequestUserAgent, EdgeResponseStatus, OriginResponseStatus, SecurityAction, SecurityActions, SecurityRuleID,
  -- Sum this, rather than count rows, to estimate the traffic.
  CASE WHEN is_routine THEN 100 ELSE 1 END AS weight
FROM judged
WHERE NOT is_routine OR sample(RayID, 0.01)
