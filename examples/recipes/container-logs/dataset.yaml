# A line that a container printed, with the pod that a shipper such as Fluent Bit adds.
# The tags are paths into the JSON in `log`: change them to your application's keys.
name: container_logs
time_field: time
fields:
  time: timestamp
  stream: string
  log: string
  kubernetes: object
tags:
  ip: [log.client_ip]
  email: [log.user.email]
  secret: [log.headers.authorization, log.password]
