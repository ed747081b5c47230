#!/bin/sh
set -eu
. ./common.sh

# This moves the host's instances elsewhere and waits for their work. It fails if
# they have nowhere to go, and then the server stays.
joined=$(host_state)
[ -z "$joined" ] || fleet host remove "$host" >&2
docker rm --force --volumes "$DROVER_ID" >&2
