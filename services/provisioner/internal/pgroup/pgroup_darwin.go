package pgroup

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// stateZombie is SZOMB of <sys/proc.h>.
const stateZombie = 5

// AdoptOrphans does nothing here: launchd takes every orphan and reaps it.
func AdoptOrphans() error { return nil }

func bootID() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }

func inspect(pid int) (Process, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return Process{}, err
	}
	return Process{
		PID:    pid,
		Parent: int(info.Eproc.Ppid),
		Start:  uint64(info.Proc.P_starttime.Nano()),
		Name:   unix.ByteSliceToString(info.Proc.P_comm[:]),
		Caught: uint64(info.Proc.P_sigcatch),
		group:  int(info.Eproc.Pgid),
		Zombie: info.Proc.P_stat == stateZombie,
	}, nil
}

func allIDs() (pids []int) {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.all") // Without it, no group could have been named.
	for _, info := range all {
		pids = append(pids, int(info.Proc.P_pid))
	}
	return pids
}

// childIDs fails, since only a search of every process finds children here.
func childIDs(int) (pids []int, ok bool) { return nil, false }

// Args returns the process's command line, or nil if it cannot be read.
func (p Process) Args() []string {
	args, _ := p.launch()
	return args
}

// Env returns the variables that the process began with, or nil if they cannot be read.
func (p Process) Env() []string {
	_, env := p.launch()
	return env
}

// launch reads a count of the arguments, the program's path, the arguments and the variables.
func (p Process) launch() (args, env []string) {
	const countSize = 4
	raw, err := unix.SysctlRaw("kern.procargs2", p.PID)
	if err != nil || len(raw) < countSize {
		return nil, nil
	}
	all := splitAtZeros(raw[countSize:])
	end := min(1+int(binary.NativeEndian.Uint32(raw)), len(all))
	return all[min(1, end):end], all[end:]
}
