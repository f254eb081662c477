name: numbered
time_field: At
fields:
  Seq: int
  At: timestamp
  Keep: bool
  Note: string
  Amount: string
  Size: int
  Secret: string
