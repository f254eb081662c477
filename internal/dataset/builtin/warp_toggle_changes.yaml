name: warp_toggle_changes
scope: [account]
time_field: Timestamp
fields:
  AccountID: string
  AccountName: string
  DeviceID: string
  DeviceRegistrationID: string
  Hostname: string
  SerialNumber: string
  Timestamp: timestamp
  Toggled: bool
  UserEmail: string
tags:
  email: [UserEmail]
  user: [DeviceID, DeviceRegistrationID, Hostname, SerialNumber]
