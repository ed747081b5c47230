package pgroup

import (
	"fmt"
	"os"
	"path/filepath"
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

func inspect(pid int) (Process, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return Process{}, err
	}
	return ParseStat(string(stat))
}

func allIDs() (pids []int) {
	entries, _ := os.ReadDir("/proc") // Without /proc, no group could have been named.
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// childIDs spares a search of every process. It fails if the kernel keeps no such lists.
func childIDs(pid int) (pids []int, ok bool) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list) // A thread that has ended has no children.
		for field := range strings.FieldsSeq(string(text)) {
			if child, err := strconv.Atoi(field); err == nil {
				pids = append(pids, child)
			}
		}
	}
	return pids, len(lists) > 0
}

// Args returns the process's command line, or nil if it cannot be read.
func (p Process) Args() []string { return p.strings("cmdline") }

// Env returns the variables that the process began with, or nil if they cannot be read.
func (p Process) Env() []string { return p.strings("environ") }

func (p Process) strings(file string) []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.PID, file))
	return splitAtZeros(text)
}
