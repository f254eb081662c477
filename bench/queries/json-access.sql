SELECT
  RayID AS ray_id, RequestHeaders->>'x-request-id' AS request_id,
  RequestHeaders->>'accept-language' AS language, ResponseHeaders->>'etag' AS etag,
  (Cookies->>'session') IS NOT NULL AS has_session
FROM http_requests
WHERE (ResponseHeaders->>'content-type') NOT LIKE 'image/%'
