name: biso_user_actions
scope: [account]
time_field: Timestamp
fields:
  AccountID: string
  Decision: string
  DomainName: string
  Metadata: string
  Timestamp: timestamp
  Type: string
  URL: string
  UserEmail: string
  UserID: string
tags:
  email: [UserEmail]
  user: [UserID]
  url: [URL]
