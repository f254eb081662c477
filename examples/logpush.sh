#!/bin/sh
# Sets up a redacting job with nothing but Logpush's own calls.
#
#   CLOUDFLARE_BASE_URL=http://127.0.0.1:8080/client/v4 CLOUDFLARE_API_TOKEN=$DELIVER_TOKEN \
#     examples/logpush.sh 'file:///var/log/deliver/{DATE}'
set -eu

# post PATH sends standard input, and prints the reply.
post() {
	curl --silent --show-error --fail-with-body --header "Authorization: Bearer $CLOUDFLARE_API_TOKEN" \
		--data-binary @- "$CLOUDFLARE_BASE_URL/accounts/${CLOUDFLARE_ACCOUNT_ID:-any}/logpush/$1"
}

sql='SELECT RayID, EdgeResponseStatus FROM http_requests WHERE EdgeResponseStatus >= 500'

post transformers/preview <<EOF
{"sql": "$sql", "input": {"RayID": "a", "ClientIP": "192.0.2.1", "EdgeResponseStatus": 503}}
EOF

post validate/destination <<EOF
{"destination_conf": "$1"}
EOF

transformer=$(post transformers <<EOF
{"name": "errors", "code": "$sql"}
EOF
)
id=$(echo "$transformer" | sed 's/.*"result":{"id":\([0-9]*\).*/\1/')

post jobs <<EOF
{"name": "errors", "dataset": "http_requests", "destination_conf": "$1", "transformer_id": $id, "enabled": true}
EOF
