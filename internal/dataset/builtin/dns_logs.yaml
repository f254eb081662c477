name: dns_logs
scope: [zone]
time_field: Timestamp
fields:
  ColoCode: string
  EDNSSubnet: string
  EDNSSubnetLength: int
  QueryName: string
  QueryType: int
  ResponseCached: bool
  ResponseCode: int
  SourceIP: string
  Timestamp: timestamp
tags:
  ip: [EDNSSubnet, SourceIP]
