name: numbered
time_field: At
fields:
  Seq: int
  At: timestamp
  Keep: bool
  Note: string
  Spoilt: bool
  Size: int
  Secret: string
