SELECT RayID AS ray_id, ClientIP AS ip, ClientRequestHost AS host, UNNEST(BotDetectionIDs) AS detection
FROM http_requests
