name: cloudtrail
time_field: eventTime
records_path: Records
fields:
  eventTime: timestamp
  eventID: string
  eventSource: string
  eventName: string
  awsRegion: string
  recipientAccountId: string
  sourceIPAddress: string
  userAgent: string
  userIdentity: object
  requestParameters: object
  responseElements: object
  readOnly: bool
  errorCode: string
tags:
  ip: [sourceIPAddress]
  user: [userIdentity.arn, userIdentity.principalId, userIdentity.userName, requestParameters.userName]
  secret: [responseElements.credentials, requestParameters.environment, requestParameters.overrides, requestParameters.userData]
