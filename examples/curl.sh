#!/bin/sh
# The HTTP API with nothing but curl. Start a server first: bluffwatch serve
set -eu
url=${BLUFFWATCH_URL:-http://127.0.0.1:8400}

post() {
    curl -sS --fail-with-body -H 'Content-Type: application/json' --data-binary "$2" "$url$1"
    echo
}

# Forty claims at 99%, each of which turns out false. Twenty could be an outage.
for n in $(seq 40); do
    post /v1/events '[
        {"type": "claim", "peer_id": "oracle", "claim_id": "'"$n"'", "confidence": 0.99},
        {"type": "resolution", "peer_id": "oracle", "claim_id": "'"$n"'", "outcome": false}
    ]' >/dev/null
done

echo "What to believe of its next 0.99:"
post /v1/assess '{"peer_id": "oracle", "confidence": 0.99}'

echo "Its verdicts:"
curl -sS --fail-with-body "$url/v1/verdicts?peer_id=oracle&wait=10"
echo
