name: mcp_portal_logs
scope: [account]
time_field: Datetime
fields:
  ClientCountry: string
  ClientIP: string
  ColoCode: string
  Datetime: timestamp
  Error: string
  Method: string
  PortalAUD: string
  PortalID: string
  PromptGetName: string
  ResourceReadURI: string
  ServerAUD: string
  ServerID: string
  ServerResponseDurationMs: int
  ServerURL: string
  SessionID: string
  Success: bool
  ToolCallName: string
  UserEmail: string
  UserID: string
tags:
  ip: [ClientIP]
  email: [UserEmail]
  user: [UserID]
  url: [ResourceReadURI, ServerURL]
