title: GDPR-safe HTTP logs
description: Keeps what operations need, with networks for addresses, and no query strings, cookies, headers or fine location.
dataset: http_requests
protect: [ip, email, user, secret, url, location]
