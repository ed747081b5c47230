package supervisor

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
	"github.com/drover-fleet/drover/services/provisioner/internal/pgroup"
)

// supervisorFolder returns the folder whose lifeline the parent of a group's leader
// holds, wherever that has been moved. The kernel knows this even if every file is
// wrong, though only Linux tells. It returns "" if there is no such folder.
func supervisorFolder(group pgroup.Group) Folder {
	path, err := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", group.Parent(), lifelineFD))
	if folder := Folder(filepath.Dir(path)); err == nil && folder.lifeline() == path {
		return folder
	}
	return ""
}

// Original returns the folder that f is a copy of, if the run in f's journal is
// supervised from there. Otherwise it returns "".
func (f Folder) Original() Folder {
	s, _ := f.status() // A journal that cannot be read names no process.
	if held, err := f.supervised(); held || err != nil || s.Group == nil {
		return ""
	}
	if other := supervisorFolder(*s.Group); other != "" && !f.sameAs(other) {
		return other
	}
	return ""
}

// Repair puts a run back into a journal that has lost it, if the run's process is
// proven to be the child of this folder's supervisor.
func (f Folder) Repair(run driver.Run, shell bool) error {
	if s, err := f.status(); err != nil || s.Group != nil {
		return err
	}
	if group, err := pgroup.Of(run.PID); err == nil && f.sameAs(supervisorFolder(group)) {
		// Whether it has secrets is not known here, so it is taken to.
		return f.note(status{Format: journalFormat, Number: run.Number, Ports: run.Ports, Shell: shell, StartedAt: run.StartedAt, Group: &group, Masked: true})
	}
	return nil
}

func (f Folder) sameAs(other Folder) bool {
	a, aErr := os.Stat(string(f))
	b, bErr := os.Stat(string(other))
	return aErr == nil && bErr == nil && os.SameFile(a, b)
}
