name: dlp_forensic_copies
scope: [account]
time_field: Datetime
fields:
  AccountID: string
  Datetime: timestamp
  ForensicCopyID: string
  GatewayRequestID: string
  Headers: object
  Payload: string
  Phase: string
  TriggeredRuleID: string
tags:
  ip: [Headers.cf-connecting-ip, Headers.cf-connecting-ipv6, Headers.forwarded, Headers.true-client-ip,
    Headers.x-forwarded-for, Headers.x-real-ip, Payload]
  email: [Headers.cf-access-authenticated-user-email, Payload]
  user: [Payload]
  secret: [Headers.authorization, Headers.cf-access-jwt-assertion, Headers.cookie, Headers.proxy-authorization,
    Headers.x-api-key, Payload]
  url: [Headers.referer, Payload]
  location: [Payload]
