name: nel_reports
scope: [zone]
time_field: Timestamp
fields:
  ClientIPASN: int
  ClientIPASNDescription: string
  ClientIPCountry: string
  LastKnownGoodColoCode: string
  Phase: string
  Timestamp: timestamp
  Type: string
