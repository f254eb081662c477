name: device_posture_results
scope: [account]
time_field: Timestamp
fields:
  ClientVersion: string
  DeviceID: string
  DeviceManufacturer: string
  DeviceModel: string
  DeviceName: string
  DeviceSerialNumber: string
  DeviceType: string
  Email: string
  OSVersion: string
  PolicyID: string
  PostureCheckName: string
  PostureCheckType: string
  PostureEvaluatedResult: bool
  PostureExpectedJSON: object
  PostureReceivedJSON: object
  RegistrationID: string
  Timestamp: timestamp
  UserUID: string
tags:
  email: [Email]
  user: [DeviceID, DeviceName, DeviceSerialNumber, RegistrationID, UserUID]
