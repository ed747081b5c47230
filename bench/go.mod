module github.com/drover-fleet/drover/bench

go 1.26.0

require (
	github.com/coder/websocket v1.8.15
	github.com/drover-fleet/drover v0.0.0
	github.com/drover-fleet/drover/test v0.0.0
	github.com/moby/moby/api v1.57.0
	github.com/moby/moby/client v0.6.3
	github.com/nats-io/nats.go v1.56.0
	github.com/shirou/gopsutil/v4 v4.26.11
	golang.org/x/sync v0.25.0
)

replace (
	github.com/drover-fleet/drover => ../
	github.com/drover-fleet/drover/test => ../test
)
