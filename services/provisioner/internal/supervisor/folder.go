// Package supervisor runs one command under a small process of its own, which
// keeps the command's logs and exit status whether or not a provisioner is up.
//
// The two sides share no memory and no socket. All that a later provisioner
// needs in order to take over is in the instance's [Folder].
package supervisor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-fleet/drover/internal/disk"
	"github.com/drover-fleet/drover/internal/disk/format"
	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
	"github.com/drover-fleet/drover/services/provisioner/internal/pgroup"
)

// pollInterval paces the few waits that no event can end.
const pollInterval = 50 * time.Millisecond

// A Folder is the path of an instance's files.
type Folder string

// Logs returns the folder of the instance's output.
func (f Folder) Logs() string { return filepath.Join(string(f), "logs") }

// The journal holds the status of the latest run as lines of JSON, each of which
// adds to those before. Its first line is synced before the command starts. The
// others fit the same disk block, so that a full disk has room for them. Its spare is
// read ahead of it, and so supplies whatever a damaged journal lacks.
func (f Folder) journal() string { return filepath.Join(string(f), "run.jsonl") }

// The lifeline is a named pipe that carries no data. A supervisor holds it open
// from before it has its orders until it has recorded the exit or has
// died. Unlike a lock, its release can be awaited without a thread, and the
// wait can be cancelled.
func (f Folder) lifeline() string { return filepath.Join(string(f), "lifeline") }

const journalFormat = 1

// A status is what a journal says.
type status struct {
	Format    int            `json:"format,omitzero"`
	Number    int            `json:"number,omitzero"`
	Ports     map[string]int `json:"ports,omitzero"`
	Shell     bool           `json:"shell,omitzero"`
	StartedAt time.Time      `json:"started_at,omitzero"`
	Group     *pgroup.Group  `json:"group,omitzero"`
	Exit      *driver.Exit   `json:"exit,omitzero"`
	// Supervisor is the ancestor of all the run's processes, for as long as it lives.
	Supervisor *pgroup.Group `json:"supervisor,omitzero"`
	// Masked is true if the run has secrets.
	Masked bool `json:"masked,omitzero"`
	// Hooks holds the signals that a shell has been sent as hooks. It is
	// the one field that the provisioner writes.
	Hooks map[manifest.Signal]bool `json:"hooks,omitzero"`
}

// group returns the zero group, which has no members, if the command never started.
func (s status) group() pgroup.Group { return *cmp.Or(s.Group, &pgroup.Group{}) }

// status returns the zero value if no run was begun.
func (f Folder) status() (status, error) {
	var s status
	journal, err := os.ReadFile(f.journal())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return s, err
	}
	for line := range bytes.Lines(slices.Concat(disk.ReadSpare(f.journal()), []byte("\n"), journal)) {
		_ = json.Unmarshal(line, &s) // A line that was cut short adds nothing.
	}
	if err := format.Check(s.Format, journalFormat); err != nil {
		return status{}, fmt.Errorf("%s was %w", f.journal(), err)
	}
	return s, nil
}

// note adds to the journal.
func (f Folder) note(news status) error {
	file, err := os.OpenFile(f.journal(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	line, err := json.Marshal(news)
	if err == nil {
		// The first newline ends whatever is left of a line that was cut short.
		_, err = fmt.Fprintf(file, "\n%s\n", line)
	}
	return errors.Join(err, file.Close())
}

// keepSpare stores s, which names the run's processes, as the journal's spare.
func (f Folder) keepSpare(s status) {
	if line, err := json.Marshal(s); err == nil && !bytes.Equal(line, disk.ReadSpare(f.journal())) {
		disk.WriteSpare(f.journal(), line)
	}
}

// noteHook adds a signal to the journal's hooks, unless it is there.
func (f Folder) noteHook(signal manifest.Signal) error {
	if s, err := f.status(); err != nil || s.Hooks[signal] {
		return err
	}
	return f.note(status{Hooks: map[manifest.Signal]bool{signal: true}})
}

// expects reports whether the stop signal, or a hook's, may be what ended the leader.
func (f Folder) expects(exit driver.Exit) bool {
	s, _ := f.status() // A journal that cannot be read shows no hook.
	return f.stopping() || exit.Code > signalled && s.Hooks[nameOf(unix.Signal(exit.Code-signalled))] || exit.Unknown && len(s.Hooks) > 0
}

// commit adds to the journal in a way that outlasts a power cut, provided that
// the folder has been synced since the journal was made.
func (f Folder) commit(news status) error {
	if err := f.note(news); err != nil {
		return err
	}
	return syncPath(f.journal())
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// supervised reports whether a supervisor holds the lifeline.
func (f Folder) supervised() (bool, error) {
	fd, err := unix.Open(f.lifeline(), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, &fs.PathError{Op: "open", Path: f.lifeline(), Err: err}
	}
	defer unix.Close(fd)
	_, err = unix.Read(fd, make([]byte, 1))
	if errors.Is(err, unix.EAGAIN) {
		return true, nil
	}
	return false, err
}

// awaitSupervisor returns once no supervisor holds the lifeline, or ctx ends.
func (f Folder) awaitSupervisor(ctx context.Context) error {
	if pipe, err := os.OpenFile(f.lifeline(), os.O_RDONLY|unix.O_NONBLOCK, 0); err == nil {
		cancel := context.AfterFunc(ctx, func() { pipe.Close() })
		_, _ = pipe.Read(make([]byte, 1))
		cancel()
		pipe.Close()
	}
	// On macOS, Go cannot wait on a named pipe and that read returns at once.
	return poll(ctx, func() bool {
		held, err := f.supervised()
		return !held && err == nil
	})
}

// poll returns once done reports true, or ctx ends.
func poll(ctx context.Context, done func() bool) error {
	for !done() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
	return nil
}
