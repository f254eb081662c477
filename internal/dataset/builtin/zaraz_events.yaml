name: zaraz_events
scope: [zone]
time_field: TimestampStart
fields:
  Body: object
  EventDetails: object
  EventType: string
  IP: string
  RequestHeaders: object
  TimestampStart: timestamp
  URL: string
tags:
  ip: [IP, RequestHeaders.cf-connecting-ip, RequestHeaders.cf-connecting-ipv6, RequestHeaders.forwarded,
    RequestHeaders.true-client-ip, RequestHeaders.x-forwarded-for, RequestHeaders.x-real-ip, Body, EventDetails]
  email: [RequestHeaders.cf-access-authenticated-user-email, Body, EventDetails]
  user: [Body, EventDetails]
  secret: [RequestHeaders.authorization, RequestHeaders.cf-access-jwt-assertion, RequestHeaders.cookie,
    RequestHeaders.proxy-authorization, RequestHeaders.x-api-key, Body, EventDetails]
  url: [URL, RequestHeaders.referer, Body, EventDetails]
  location: [Body, EventDetails]
