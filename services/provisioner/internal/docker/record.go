package docker

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/proctree"
)

// A record is what the driver keeps of an instance.
type record struct {
	// Image is what [Driver.Prepare] fixed.
	Image string `json:"image,omitempty"`
	// StopSignal is the image's STOPSIGNAL, if it has one.
	StopSignal manifest.Signal `json:"stop_signal,omitempty"`
	// App is set while the instance is a member of that app's network.
	App string    `json:"app,omitempty"`
	Run runRecord `json:"run,omitzero"`
}

// A runRecord is about the latest run. Its name is saved before the container is
// made, and its id before the container is started.
type runRecord struct {
	Name   string         `json:"name"`
	ID     string         `json:"id,omitempty"`
	Number int            `json:"number"`
	Ports  map[string]int `json:"ports,omitempty"`
	// Line is true if the command is a shell line.
	Line bool `json:"line,omitempty"`
	// Stopped is true once the stop signal has been sent, and Stop says to whom.
	Stopped bool          `json:"stopped,omitempty"`
	Stop    proctree.Stop `json:"stop,omitzero"`
	// Held is true once the container's init has been suspended: see [site.hold].
	Held bool `json:"held,omitempty"`
	// Stdout and Stderr are the engine's times of the last lines that were copied.
	Stdout time.Time `json:"stdout,omitzero"`
	Stderr time.Time `json:"stderr,omitzero"`
}

// An instance is a record and the means to change it.
type instance struct {
	*Driver
	id      string
	current atomic.Pointer[record]
	// saving orders the changes of the record, and copying the writers of the log.
	saving, copying sync.Mutex
}

func (d *Driver) instance(id string) *instance {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.instances[id] == nil {
		d.instances[id] = &instance{Driver: d, id: id}
		d.instances[id].current.Store(&record{})
	}
	return d.instances[id]
}

func (in *instance) record() record { return *in.current.Load() }

// update changes the record. After an error, the change holds in memory only.
func (in *instance) update(change func(*record)) error {
	in.saving.Lock()
	defer in.saving.Unlock()
	next := in.record()
	change(&next)
	in.current.Store(&next)
	return in.records.Save(in.id, next)
}

// anyInstance reports whether some instance's record matches.
func (d *Driver) anyInstance(match func(*instance) bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, in := range d.instances {
		if match(in) {
			return true
		}
	}
	return false
}
