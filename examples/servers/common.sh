# A replacement runs beside the server that it replaces, so each has its own name.
host=$DROVER_RESOURCE-$(printf %.6s "${DROVER_MARK#drover-}")

# Scripts get none of the provisioner's credentials. These are the data folder's.
fleet() { drover --dir "$FLEET" "$@"; }

# host_state prints invited, online or silent, or nothing for a host that is unknown.
host_state() {
	hosts=$(fleet host list) || return
	printf '%s\n' "$hosts" | awk -v host="$host" '$1 == host { print $2 }'
}
