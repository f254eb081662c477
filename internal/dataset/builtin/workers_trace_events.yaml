name: workers_trace_events
scope: [account]
time_field: EventTimestampMs
fields:
  CPUTimeMs: int
  DispatchNamespace: string
  Entrypoint: string
  Event: object
  EventTimestampMs: int
  EventType: string
  Exceptions: array<object>
  Logs: array<object>
  Outcome: string
  ScriptName: string
  ScriptTags: array<string>
  ScriptVersion: object
  WallTimeMs: int
tags:
  ip: [Event.Request.Headers.cf-connecting-ip, Event.Request.Headers.cf-connecting-ipv6,
    Event.Request.Headers.forwarded, Event.Request.Headers.true-client-ip, Event.Request.Headers.x-forwarded-for,
    Event.Request.Headers.x-real-ip, Exceptions, Logs]
  email: [Event.MailFrom, Event.RcptTo, Event.Request.Headers.cf-access-authenticated-user-email, Exceptions, Logs]
  user: [Exceptions, Logs]
  secret: [Event.Request.Headers.authorization, Event.Request.Headers.cf-access-jwt-assertion,
    Event.Request.Headers.cookie, Event.Request.Headers.proxy-authorization, Event.Request.Headers.x-api-key,
    Exceptions, Logs]
  url: [Event.Request.URL, Event.Request.Headers.referer, Exceptions, Logs]
  location: [Exceptions, Logs]
