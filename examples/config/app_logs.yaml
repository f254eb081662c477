name: app_logs
time_field: time
fields:
  time: timestamp
  user: string
  path: string
  status: int
  duration_ms: int
