module github.com/drover-fleet/drover/bench

go 1.26.0

require (
	github.com/drover-fleet/drover v0.0.0
	github.com/drover-fleet/drover/test v0.0.0
	github.com/shirou/gopsutil/v4 v4.26.11
)

replace (
	github.com/drover-fleet/drover => ../
	github.com/drover-fleet/drover/test => ../test
)
