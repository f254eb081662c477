title: Container logs with JSON in a string
description: Lifts fields out of the JSON that an application prints, scrubs its messages and plain lines, and drops debug output.
dataset: container_logs
protect: [ip, email, secret]
accept: [message]
