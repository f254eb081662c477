name: mnm_flow_logs
scope: [account]
time_field: Timestamp
fields:
  AWSVPCFlowJSON: string
  Bits: int
  DestinationAS: int
  DestinationAddress: string
  DestinationPort: int
  DeviceID: string
  EgressBits: int
  EgressPackets: int
  Ethertype: int
  FlowProtocol: string
  FlowTimestamp: timestamp
  NumFlows: int
  PacketID: string
  Packets: int
  Protocol: int
  RuleIDs: string
  SampleRate: int
  SampleRateType: string
  SamplerAddress: string
  SourceAS: int
  SourceAddress: string
  SourcePort: int
  TcpFlags: int
  Timestamp: timestamp
tags:
  ip: [AWSVPCFlowJSON, DestinationAddress, SamplerAddress, SourceAddress]
