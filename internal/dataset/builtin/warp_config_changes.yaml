name: warp_config_changes
scope: [account]
time_field: Timestamp
fields:
  AccountIDFrom: string
  AccountIDTo: string
  AccountNameFrom: string
  AccountNameTo: string
  ConfigNameFrom: string
  ConfigNameTo: string
  DeviceID: string
  DeviceRegistrationID: string
  Hostname: string
  SerialNumber: string
  Timestamp: timestamp
  UserEmail: string
tags:
  email: [UserEmail]
  user: [DeviceID, DeviceRegistrationID, Hostname, SerialNumber]
