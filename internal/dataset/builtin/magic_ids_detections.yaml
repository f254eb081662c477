name: magic_ids_detections
scope: [account]
time_field: Timestamp
fields:
  Action: string
  ColoCity: string
  ColoCode: string
  DestinationIP: string
  DestinationPort: int
  Protocol: string
  SignatureID: int
  SignatureMessage: string
  SignatureRevision: int
  SourceIP: string
  SourcePort: int
  Timestamp: timestamp
tags:
  ip: [DestinationIP, SourceIP]
