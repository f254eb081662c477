title: OCSF HTTP Activity
description: Maps requests to class 4002 of OCSF 1.6.0, for a security data lake. Query strings and cookies stay out.
dataset: http_requests
protect: [secret, url]
