#!/bin/sh
# The server listens beyond loopback only with tokens. This makes the first two, once, so that no
# secret is shipped: the operator's, in the current folder, and Prometheus's, in the folder $1.
set -eu

make_token() {
    if [ ! -s "$3" ]; then
        bluffwatch token create --role "$1" --name "$2" >"$3.new"
        chmod "$4" "$3.new"
        mv "$3.new" "$3"
    fi
}

umask 077
make_token operator "first operator" operator.token 600
# Prometheus runs as another user.
make_token reader prometheus "$1/token" 644
