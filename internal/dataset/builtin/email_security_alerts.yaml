name: email_security_alerts
scope: [account]
time_field: Timestamp
fields:
  AlertID: string
  AlertReasons: array<string>
  Attachments: array<object>
  BCC: array<string>
  CC: array<string>
  CCName: array<string>
  DKIMResult: string
  DMARCPolicy: string
  DMARCResult: string
  FinalDisposition: string
  From: string
  FromName: string
  Links: array<string>
  MessageDeliveryMode: string
  MessageID: string
  Origin: string
  OriginalSender: string
  ReplyTo: string
  ReplyToName: string
  SMTPEnvelopeFrom: string
  SMTPEnvelopeTo: array<string>
  SMTPHeloServerIP: string
  SMTPHeloServerIPAsName: string
  SMTPHeloServerIPAsNumber: string
  SMTPHeloServerIPGeo: string
  SMTPHeloServerName: string
  SPFResult: string
  Subject: string
  ThreatCategories: array<string>
  Timestamp: timestamp
  To: array<string>
  ToName: array<string>
tags:
  ip: [SMTPHeloServerIP]
  email: [BCC, CC, From, OriginalSender, ReplyTo, SMTPEnvelopeFrom, SMTPEnvelopeTo, To]
  user: [CCName, FromName, ReplyToName, ToName]
  url: [Links]
  location: [SMTPHeloServerIPGeo]
