# An Event of audit.k8s.io/v1, as the API server's log backend writes it.
# For the webhook backend, which sends an EventList, add `records_path: items`.
name: kubernetes_audit
time_field: requestReceivedTimestamp
fields:
  requestReceivedTimestamp: timestamp
  auditID: string
  stage: string
  verb: string
  requestURI: string
  user: object
  impersonatedUser: object
  sourceIPs: array<string>
  objectRef: object
  responseStatus: object
  requestObject: object
  responseObject: object
  annotations: object
tags:
  ip: [sourceIPs]
  user: [user.username, impersonatedUser.username]
  secret: [requestObject, responseObject]
  url: [requestURI]
