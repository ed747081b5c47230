package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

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

// peakMiB returns the most that a process has had in memory.
func peakMiB(b *testing.B, pid int) float64 {
	b.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	rig.Check(b, err)
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, err = fmt.Sscan(line, &kib)
	rig.Check(b, err)
	return kib / 1024
}

// timed returns how long work takes.
func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}
