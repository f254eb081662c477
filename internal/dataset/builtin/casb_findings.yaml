name: casb_findings
scope: [account]
time_field: DetectedTimestamp
fields:
  AssetDisplayName: string
  AssetExternalID: string
  AssetLink: string
  AssetMetadata: object
  DetectedTimestamp: timestamp
  FindingTypeDisplayName: string
  FindingTypeID: string
  FindingTypeSeverity: string
  InstanceID: string
  IntegrationDisplayName: string
  IntegrationID: string
  IntegrationPolicyVendor: string
tags:
  email: [AssetDisplayName, AssetMetadata]
  user: [AssetDisplayName, AssetMetadata]
  url: [AssetLink]
