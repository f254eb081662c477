name: workers_trace_events
scope: [account]
time_field: EventTimestampMs
fields:
  CPUTimeMs: int
  DispatchNamespace: string
  Entrypoint: string
  Event: object
  EventTimestampMs: int
  EventType: string
  Exceptions: array<object>
  Logs: array<object>
  Outcome: string
  ScriptName: string
  ScriptTags: array<string>
  ScriptVersion: object
  WallTimeMs: int
