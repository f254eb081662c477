name: audit_logs_v2
scope: [account]
time_field: ActionTimestamp
fields:
  AccountID: string
  AccountName: string
  ActionDescription: string
  ActionResult: string
  ActionTimestamp: timestamp
  ActionType: string
  ActorContext: string
  ActorEmail: string
  ActorID: string
  ActorIPAddress: string
  ActorTokenDetails: object
  ActorType: string
  AuditLogID: string
  Raw: object
  ResourceID: string
  ResourceProduct: string
  ResourceRequest: object
  ResourceResponse: object
  ResourceScope: string
  ResourceType: string
  ResourceValue: object
  ZoneID: string
  ZoneName: string
tags:
  ip: [ActorIPAddress, ResourceRequest, ResourceResponse, ResourceValue]
  email: [ActorEmail, ResourceRequest, ResourceResponse, ResourceValue]
  user: [ActorID, ResourceRequest, ResourceResponse, ResourceValue]
  secret: [ActorTokenDetails, ResourceRequest, ResourceResponse, ResourceValue]
  url: [Raw.uri]
