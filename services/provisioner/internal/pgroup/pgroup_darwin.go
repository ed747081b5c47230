package pgroup

import "golang.org/x/sys/unix"

// stateZombie is SZOMB of <sys/proc.h>.
const stateZombie = 5

// AdoptOrphans does nothing here: launchd takes every orphan and reaps it.
func AdoptOrphans() error { return nil }

func bootID() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }

func inspect(pid int) (process, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return process{}, err
	}
	return process{
		start:  uint64(info.Proc.P_starttime.Nano()),
		parent: int(info.Eproc.Ppid),
		group:  int(info.Eproc.Pgid),
		zombie: info.Proc.P_stat == stateZombie,
	}, nil
}

// candidates returns process ids among which are all the members of a group.
func candidates(group int) (pids []int) {
	members, _ := unix.SysctlKinfoProcSlice("kern.proc.pgrp", group) // A group that is gone has none.
	for _, member := range members {
		pids = append(pids, int(member.Proc.P_pid))
	}
	return pids
}
