name: dlp_forensic_copies
scope: [account]
time_field: Datetime
fields:
  AccountID: string
  Datetime: timestamp
  ForensicCopyID: string
  GatewayRequestID: string
  Headers: object
  Payload: string
  Phase: string
  TriggeredRuleID: string
