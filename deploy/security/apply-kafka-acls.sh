#!/bin/sh
# Gives a principal one role of kafka-acls.txt. Further arguments go to Kafka's kafka-acls.sh,
# or to the program that KAFKA_ACLS names.
#
#   apply-kafka-acls.sh bluffwatch agent User:ann --bootstrap-server HOST:PORT --command-config FILE
set -eu

if [ $# -lt 3 ]; then
    echo "usage: $0 PREFIX ROLE PRINCIPAL [ARGUMENT...]" >&2
    exit 2
fi
prefix=$1 wanted=$2 principal=$3
shift 3

grant() {
    for operation in $(echo "$operations" | tr , ' '); do
        set -- "$@" --operation "$operation"
    done
    for name in $(echo "$names" | tr , ' '); do
        set -- "$@" "--$resource" "$prefix.$name"
    done
    "${KAFKA_ACLS:-kafka-acls.sh}" --add --allow-principal "$principal" "$@" </dev/null
}

found=
while read -r role resource operations names; do
    if [ "$role" = "$wanted" ]; then
        grant "$@"
        found=yes
    fi
done <"$(dirname -- "$0")/kafka-acls.txt"

if [ -z "$found" ]; then
    echo "$0: kafka-acls.txt has no role $wanted" >&2
    exit 2
fi
