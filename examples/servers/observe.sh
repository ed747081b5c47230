#!/bin/sh
set -eu
. ./common.sh

# If the engine cannot be asked, the script fails here. That is not "absent".
id=$(docker ps --all --quiet --no-trunc --filter "label=drover.mark=$DROVER_MARK")
if [ -z "$id" ]; then
	echo '{"state": "absent"}'
	exit
fi

joined=$(host_state)
case $joined in
online*) state=running ;;
invited) state=starting ;;
*) state=unhealthy ;;
esac
printf '{"id": "%s", "mark": "%s", "state": "%s", "reason": "host %s is %s", "outputs": {"host": "%s"}}\n' \
	"$id" "$DROVER_MARK" "$state" "$host" "${joined:-unknown}" "$host"
