name: sinkhole_http_logs
scope: [account]
time_field: Timestamp
fields:
  AccountID: string
  Body: string
  BodyLength: int
  DestAddr: string
  Headers: string
  Host: string
  Method: string
  Password: string
  R2Path: string
  Referrer: string
  SinkholeID: string
  SrcAddr: string
  Timestamp: timestamp
  URI: string
  URL: string
  UserAgent: string
  Username: string
tags:
  ip: [DestAddr, SrcAddr, Body, Headers]
  email: [Body, Headers]
  user: [Username, Body, Headers]
  secret: [Password, Body, Headers]
  url: [Referrer, URI, URL, Body, Headers]
  location: [Body, Headers]
