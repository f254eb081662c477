title: Cut SIEM volume
description: Keeps every error and every request that a security rule acted on, 1% of the rest, and only the fields that an analyst searches.
dataset: http_requests
protect: [secret, url]
