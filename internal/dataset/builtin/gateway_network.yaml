name: gateway_network
scope: [account]
time_field: Datetime
fields:
  AccountID: string
  Action: string
  ApplicationIDs: array<int>
  ApplicationNames: array<string>
  CategoryIDs: array<int>
  CategoryNames: array<string>
  Datetime: timestamp
  DestinationIP: string
  DestinationIPContinentCode: string
  DestinationIPCountryCode: string
  DestinationPort: int
  DetectedProtocol: string
  DeviceID: string
  DeviceName: string
  Email: string
  OverrideIP: string
  OverridePort: int
  PolicyID: string
  PolicyName: string
  ProxyEndpoint: string
  RegistrationID: string
  SNI: string
  SessionID: string
  SourceIP: string
  SourceIPContinentCode: string
  SourceIPCountryCode: string
  SourceInternalIP: string
  SourcePort: int
  TenantID: string
  Transport: string
  TransportProtocol: string
  UserID: string
  VirtualNetworkID: string
  VirtualNetworkName: string
tags:
  ip: [DestinationIP, OverrideIP, SourceIP, SourceInternalIP]
  email: [Email]
  user: [DeviceID, DeviceName, RegistrationID, UserID]
