name: websocket_analytics
scope: [zone, account]
time_field: EdgeStartTimestamp
fields:
  BytesReceivedClient: int
  BytesReceivedOrigin: int
  BytesSentClient: int
  BytesSentOrigin: int
  ClientASN: int
  ClientIP: string
  ClientRequestHost: string
  ClientRequestPath: string
  ClientRequestUserAgent: string
  ColoCode: string
  ConnectionCloseReason: string
  ConnectionCloseSource: string
  ConnectionID: string
  ConnectionTransportCloseCode: int
  EdgeEndTimestamp: timestamp
  EdgeStartTimestamp: timestamp
  RayID: string
tags:
  ip: [ClientIP]
