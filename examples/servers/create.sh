#!/bin/sh
set -eu
. ./common.sh

# Saying that nothing was made fails the release at once, with nothing to resolve.
refuse() {
	printf '{"state": "absent", "reason": "%s"}\n' "$1"
	exit 1
}
docker image inspect "$IMAGE" >/dev/null || refuse "the image is not on this machine"
[ "$(host_state)" != invited ] || fleet host remove "$host" >&2
fleet host add "$host" --write host.env >&2 || refuse "the fleet gave no credentials"

# The label goes on in the call that makes the container, so none is ever without it.
# On this machine's network, it reaches a fleet that listens on loopback.
id=$(docker run --detach --init --restart unless-stopped --network host \
	--label "drover.mark=$DROVER_MARK" --env-file host.env --entrypoint drover "$IMAGE" \
	serve provisioner healthcheck --host "$host" --label "role=$ROLE" --addr 127.0.0.1:0)
printf '{"id": "%s"}\n' "$id"
