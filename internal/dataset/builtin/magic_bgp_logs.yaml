name: magic_bgp_logs
scope: [account]
time_field: EventTimestamp
fields:
  Direction: string
  EventData: object
  EventKind: string
  EventTimestamp: timestamp
  TunnelID: string
  TunnelName: string
tags:
  ip: [EventData]
