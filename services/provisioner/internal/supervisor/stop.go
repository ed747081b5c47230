package supervisor

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/drover-fleet/drover/services/provisioner/internal/proctree"
)

// The stop mark tells the supervisor that the leader's exit was asked for, so that it
// kills nothing. It is a link, which needs no free block.
func (f Folder) stopMark() string { return filepath.Join(string(f), "stop") }

// noSignal is the mark's target. A supervisor of an earlier release sends the signal with
// that number to all that outlives the leader.
const noSignal = "0"

// The stop's progress is a [proctree.Stop], for the next provisioner. It is not synced,
// since no process outlasts a power cut.
func (f Folder) stopProgress() string { return filepath.Join(string(f), "stop.json") }

func (f Folder) stopping() bool {
	_, err := os.Lstat(f.stopMark())
	return err == nil
}

// readStop returns nil if the run has not been asked to stop.
func (f Folder) readStop() *proctree.Stop {
	if !f.stopping() {
		return nil
	}
	var stop proctree.Stop
	if text, err := os.ReadFile(f.stopProgress()); err != nil || json.Unmarshal(text, &stop) != nil {
		return &proctree.Stop{}
	}
	return &stop
}

// writeStop is given nil to clear a stop away.
func (f Folder) writeStop(stop *proctree.Stop) error {
	if stop == nil {
		return errors.Join(removeFile(f.stopMark()), removeFile(f.stopProgress()))
	}
	// A full disk does not hold a stop back, since stopping is how space is freed. Progress
	// that is out of date is worse than none, for it would have a signal sent again.
	text, _ := json.Marshal(stop) //nolint:errchkjson // It holds only numbers and text.
	if next := f.stopProgress() + ".new"; os.WriteFile(next, text, 0o600) != nil || os.Rename(next, f.stopProgress()) != nil {
		_ = os.Remove(f.stopProgress())
	}
	if err := os.Symlink(noSignal, f.stopMark()); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func removeFile(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
