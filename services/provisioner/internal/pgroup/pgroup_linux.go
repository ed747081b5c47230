package pgroup

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// AdoptOrphans makes this process the parent of any descendant that loses its
// own, so that it hears of their exits and leaves no zombies.
func AdoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

func bootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id)), err
}

func inspect(pid int) (process, error) {
	// The fields of proc_pid_stat(5), counted from the end of the program's
	// name, which may itself hold spaces and brackets.
	const state, parent, group, threads, start = 0, 1, 2, 17, 19

	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return process{}, err
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= start {
		return process{}, fmt.Errorf("/proc/%d/stat is cut short", pid)
	}
	// A process whose first thread has left looks like a zombie while others run.
	p := process{zombie: fields[state] == "Z" && fields[threads] == "1"}
	var parentErr, groupErr, startErr error
	p.parent, parentErr = strconv.Atoi(fields[parent])
	p.group, groupErr = strconv.Atoi(fields[group])
	p.start, startErr = strconv.ParseUint(fields[start], 10, 64)
	return p, errors.Join(parentErr, groupErr, startErr)
}

// candidates returns process ids among which are all the members of a group.
func candidates(int) (pids []int) {
	entries, _ := os.ReadDir("/proc") // Without /proc, no group could have been named.
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}
