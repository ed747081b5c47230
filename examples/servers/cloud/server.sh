#!/bin/sh
set -eu

case $DROVER_OPERATION in
create)
	server=$(hcloud server create --name "$DROVER_RESOURCE-$DROVER_MARK" \
		--label "drover-mark=$DROVER_MARK" --label "team=$TEAM" \
		--type "$TYPE" --image "$IMAGE" --location "$LOCATION" --output json)
	printf '%s' "$server" | jq '{id: .server.id}'
	;;
observe)
	# In a pipe, a list that failed would read as an empty one.
	servers=$(hcloud server list --selector "drover-mark=$DROVER_MARK" --output json)
	printf '%s' "$servers" | jq '.[0] | if . == null then {state: "absent"} else {
		id,
		mark: .labels["drover-mark"],
		state: ({running: "running", initializing: "starting", starting: "starting"}[.status] // "unhealthy"),
		reason: ("the server is " + .status),
		outputs: {ip: .public_net.ipv4.ip}
	} end'
	;;
update) hcloud server add-label --overwrite "$DROVER_ID" "team=$TEAM" ;;
destroy) hcloud server delete "$DROVER_ID" ;;
esac
