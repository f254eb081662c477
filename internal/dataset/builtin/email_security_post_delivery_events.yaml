name: email_security_post_delivery_events
scope: [account]
time_field: CompletedAt
fields:
  AlertID: string
  CompletedAt: timestamp
  Destination: string
  FinalDisposition: string
  Folder: string
  From: string
  FromName: string
  MessageID: string
  MessageTimestamp: timestamp
  MicrosoftTenantID: string
  Operation: string
  PostfixID: string
  Reasons: array<string>
  Recipient: string
  RequestedAt: timestamp
  RequestedBy: string
  RequestedDisposition: string
  Status: string
  Subject: string
  Success: bool
  To: array<string>
tags:
  email: [From, Recipient, RequestedBy, To]
  user: [FromName]
