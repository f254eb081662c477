SELECT
  eventTime AS time,
  eventID AS id,
  recipientAccountId AS account,
  awsRegion AS region,
  concat(split_part(eventSource, '.', 1), ':', eventName) AS action,
  coalesce(userIdentity->>'arn', userIdentity->>'invokedBy') AS actor,
  userIdentity->>'type' AS actor_type,
  sourceIPAddress AS source, -- a DNS name, if a service made the call
  userAgent AS user_agent,
  -- An allow-list: parameters can hold environment variables and scripts, and responses session tokens.
  json_keep(requestParameters, 'bucketName', 'groupId', 'name', 'policyArn', 'roleArn', 'roleName', 'secretId', 'userName') AS target,
  -- A failed sign-in to the console may have no errorCode.
  coalesce(errorCode, CASE WHEN responseElements->>'ConsoleLogin' = 'Failure' THEN 'ConsoleLoginFailure' END) AS error
FROM cloudtrail
-- readOnly can be absent, and NOT readOnly would then drop the event.
WHERE readOnly IS NOT TRUE
   OR errorCode IS NOT NULL
   OR eventName LIKE 'AssumeRole%'
   OR eventName IN ('GetSecretValue', 'BatchGetSecretValue', 'GetPasswordData', 'GetSessionToken', 'GetFederationToken')
   OR eventName LIKE 'GetParameter%'
