name: ipsec_logs
scope: [account]
time_field: Timestamp
fields:
  Level: string
  LocalIP: string
  LocalPort: int
  Message: string
  RemoteIP: string
  RemotePort: int
  Timestamp: timestamp
tags:
  ip: [LocalIP, Message, RemoteIP]
