name: account_abuse_protection_events
scope: [zone, account]
time_field: Timestamp
fields:
  AuthenticationIdentityProvider: string
  AuthenticationMethod: string
  AuthenticationStatus: string
  BotScore: int
  ClientASN: int
  ClientCity: string
  ClientCountry: string
  ClientIP: string
  Email: string
  EphemeralID: string
  EventSource: string
  EventType: string
  FraudEmailRisk: string
  Host: string
  JA4: string
  RayID: string
  Timestamp: timestamp
  UserAgent: string
  UserID: string
tags:
  ip: [ClientIP]
  email: [Email]
  user: [EphemeralID, UserID]
  location: [ClientCity]
