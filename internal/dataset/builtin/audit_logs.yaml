name: audit_logs
scope: [account]
time_field: When
fields:
  ActionResult: bool
  ActionType: string
  ActorEmail: string
  ActorID: string
  ActorIP: string
  ActorType: string
  ID: string
  Interface: string
  Metadata: object
  NewValue: object
  OldValue: object
  OwnerID: string
  ResourceID: string
  ResourceType: string
  When: timestamp
tags:
  ip: [ActorIP, Metadata, NewValue, OldValue]
  email: [ActorEmail, Metadata, NewValue, OldValue]
  user: [ActorID, Metadata, NewValue, OldValue]
  secret: [Metadata, NewValue, OldValue]
