name: turnstile_events
scope: [account]
time_field: Timestamp
fields:
  ASN: int
  Action: string
  BrowserMajor: int
  BrowserName: string
  ClientIP: string
  CountryCode: string
  EventType: string
  Hostname: string
  OSMajor: int
  OSName: string
  Sitekey: string
  Timestamp: timestamp
  UserAgent: string
tags:
  ip: [ClientIP]
