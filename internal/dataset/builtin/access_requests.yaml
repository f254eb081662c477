name: access_requests
scope: [account]
time_field: CreatedAt
fields:
  Action: string
  Allowed: bool
  AppDomain: string
  AppUUID: string
  Connection: string
  Country: string
  CreatedAt: timestamp
  Email: string
  IPAddress: string
  PurposeJustificationPrompt: string
  PurposeJustificationResponse: string
  RayID: string
  TemporaryAccessApprovers: array<string>
  TemporaryAccessDuration: int
  UserUID: string
tags:
  ip: [IPAddress]
  email: [Email, TemporaryAccessApprovers]
  user: [UserUID]
