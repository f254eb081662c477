name: zaraz_events
scope: [zone]
time_field: TimestampStart
fields:
  Body: object
  EventDetails: object
  EventType: string
  IP: string
  RequestHeaders: object
  TimestampStart: timestamp
  URL: string
