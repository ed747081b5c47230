package bench

import (
	"testing"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/drover-fleet/drover/test/rig"
)

// cpuSeconds returns the user and system time that a process has used so far.
func cpuSeconds(b *testing.B, pid int) float64 {
	b.Helper()
	times, err := (&process.Process{Pid: int32(pid)}).Times()
	rig.Check(b, err)
	return times.User + times.System
}

// residentMiB returns how much of a process is in memory.
func residentMiB(b *testing.B, pid int) float64 {
	b.Helper()
	memory, err := (&process.Process{Pid: int32(pid)}).MemoryInfo()
	rig.Check(b, err)
	return float64(memory.RSS) / (1 << 20)
}
