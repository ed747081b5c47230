package rig

import (
	"strings"

	"github.com/shirou/gopsutil/v4/process"
)

// outputShown is how much of the end of each process's output a failed test prints.
const outputShown = 6000

// Residents returns the ids of the processes that run in the fleet's folder:
// services, supervisors and instances. The folder is this test's alone, so they
// are its own, even those that have outlived their parents.
func (f *Fleet) Residents() []int {
	f.t.Helper()
	all, err := process.Pids()
	Check(f.t, err)
	var pids []int
	for _, pid := range all {
		// One that cannot be read has ended, or is another user's.
		if dir, err := (&process.Process{Pid: pid}).Cwd(); err == nil && strings.HasPrefix(dir+"/", f.Dir+"/") {
			pids = append(pids, int(pid))
		}
	}
	return pids
}

// AwaitDeserted waits until nothing runs in the fleet's folder.
func (f *Fleet) AwaitDeserted() {
	f.t.Helper()
	Await(f.t, "every process to end", func() bool { return len(f.Residents()) == 0 })
}

func (f *Fleet) close() {
	// Services go first, or they would bring the instances back.
	for _, p := range f.processes {
		_ = p.cmd.Process.Kill() // Most have ended.
		<-p.exited
	}
	Await(f.t, "the instances to die", func() bool {
		pids := f.Residents()
		for _, pid := range pids {
			_ = (&process.Process{Pid: int32(pid)}).Kill() // The next round shows whether it worked.
		}
		return len(pids) == 0
	})
	// Any sooner, and the processes that run on it would not show as residents.
	if f.disk != "" {
		Must(f.t, "umount", "--lazy", f.disk)
	}
	for _, p := range f.processes {
		if _, race, found := strings.Cut(p.Stderr(), "WARNING: DATA RACE"); found {
			f.t.Errorf("%s has a data race:%s", p, race[:min(len(race), outputShown)])
		}
	}
	if f.t.Failed() {
		f.printOutputs()
	}
}

// printOutputs leaves out all but the last of a command that was polled.
func (f *Fleet) printOutputs() {
	for n, p := range f.processes {
		if n+1 < len(f.processes) && f.processes[n+1].String() == p.String() && p.cmd.ProcessState.Success() {
			continue
		}
		output := p.Output()
		f.t.Logf("%s (%s):\n%s", p, p.cmd.ProcessState, output[max(0, len(output)-outputShown):])
	}
}
