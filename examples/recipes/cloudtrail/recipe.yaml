title: CloudTrail
description: Flattens AWS CloudTrail's files, drops successful reads but those of secrets, and keeps credentials out.
dataset: cloudtrail
protect: [secret]
