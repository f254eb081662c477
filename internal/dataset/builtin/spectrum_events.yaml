name: spectrum_events
scope: [zone]
time_field: Timestamp
fields:
  Application: string
  ClientAsn: int
  ClientBytes: int
  ClientCountry: string
  ClientIP: string
  ClientMatchedIpFirewall: string
  ClientPort: int
  ClientProto: string
  ClientTcpRtt: int
  ClientTlsCipher: string
  ClientTlsClientHelloServerName: string
  ClientTlsProtocol: string
  ClientTlsStatus: string
  ColoCode: string
  ConnectTimestamp: timestamp
  DisconnectTimestamp: timestamp
  Event: string
  IpFirewall: bool
  OriginBytes: int
  OriginIP: string
  OriginPort: int
  OriginProto: string
  OriginTcpRtt: int
  OriginTlsCipher: string
  OriginTlsFingerprint: string
  OriginTlsMode: string
  OriginTlsProtocol: string
  OriginTlsStatus: string
  ProxyProtocol: string
  Status: int
  Timestamp: timestamp
tags:
  ip: [ClientIP, OriginIP]
