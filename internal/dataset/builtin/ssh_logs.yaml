name: ssh_logs
scope: [account]
time_field: Datetime
fields:
  AccountID: string
  ClientAddress: string
  Datetime: timestamp
  Error: string
  PTY: string
  Payload: string
  ProgramFinishDatetime: timestamp
  ProgramID: string
  ProgramStartDatetime: timestamp
  ProgramType: string
  ServerAddress: string
  SessionFinishDatetime: timestamp
  SessionID: string
  SessionStartDatetime: timestamp
  TargetID: string
  UserEmail: string
  UserID: string
  Username: string
tags:
  ip: [ClientAddress, ServerAddress, Payload]
  email: [UserEmail, Payload]
  user: [UserID, Username, Payload]
  secret: [Payload]
  url: [Payload]
  location: [Payload]
