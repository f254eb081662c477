name: page_shield_events
scope: [zone]
time_field: Timestamp
fields:
  Action: string
  CSPDirective: string
  Host: string
  PageURL: string
  PolicyID: string
  ResourceType: string
  Timestamp: timestamp
  URL: string
  URLContainsCDNCGIPath: bool
  URLHost: string
tags:
  url: [PageURL, URL]
