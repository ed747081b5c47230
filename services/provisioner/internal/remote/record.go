package remote

import (
	"context"
	"sync"
	"time"

	"github.com/drover-fleet/drover/internal/host/ledger"
)

// A Phase is how far the making of an object has come. Each is on disk before anything
// that depends on it is done.
type Phase string

// The phases, in order. Only proof that nothing was made leads back to the first.
const (
	Prepared   Phase = "prepared"   // nothing has been made
	Submitting Phase = "submitting" // a create may have arrived, and its id is not known
	Submitted  Phase = "submitted"  // its id is known
	Appeared   Phase = "appeared"   // it has been read back
	Deleted    Phase = "deleted"    // it is gone, or never was
)

// A Record is the intent behind one mark.
type Record struct {
	Phase Phase  `json:"phase"`
	ID    string `json:"id,omitempty"`
	// Applied is the instance whose config the object was last given.
	Applied string `json:"applied,omitempty"`
	// Env holds that config's variables, and no secret.
	Env map[string]string `json:"env,omitempty"`
	// LookUntil is how long an object that cannot be seen may still be on its way.
	LookUntil time.Time `json:"look_until,omitzero"`
	// Doubt says why nobody knows whether it was made.
	Doubt string `json:"doubt,omitempty"`
	// Blocked is true once the look for it has ended with nothing.
	Blocked bool `json:"blocked,omitempty"`
	// Cooled is true from before a drain lets it go cold until it is warm again.
	Cooled bool `json:"cooled,omitempty"`
	// ResolutionSerial is that of the last resolution that was acted on.
	ResolutionSerial int64 `json:"heard,omitempty"`
}

// Pace says how long to look for an object whose create may have arrived, and how often to
// read one back.
type Pace struct {
	Look, Interval time.Duration
}

// A Registry holds a host's records, by mark. It is safe for concurrent use.
type Registry struct {
	pace   Pace
	ledger *ledger.Ledger[Record]

	mu      sync.Mutex
	records map[string]Record
	// held has a channel for each mark in use, which is closed when it is let go.
	held map[string]chan struct{}
}

// Open reads the records in dir.
func Open(dir string, pace Pace) (*Registry, error) {
	l, records, err := ledger.Open[Record](dir)
	if err != nil {
		return nil, err
	}
	return &Registry{pace: pace, ledger: l, records: records, held: map[string]chan struct{}{}}, nil
}

// AssumeSubmitted records, for a mark that has no record, that its create may have been
// sent all the same. Its object is then searched for, and not created a second time.
func (r *Registry) AssumeSubmitted(mark string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, known := r.records[mark]; known {
		return nil
	}
	record := Record{Phase: Submitting, Doubt: "this host has no record of it"}
	if err := r.ledger.Save(mark, record); err != nil {
		return err
	}
	r.records[mark] = record
	return nil
}

// Forget deletes the record of an object that has been deleted.
func (r *Registry) Forget(mark string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.records[mark].Phase != Deleted {
		return nil
	}
	delete(r.records, mark)
	return r.ledger.Delete(mark)
}

// hold waits until no other instance has the mark, and returns its record.
func (r *Registry) hold(ctx context.Context, mark string) (Record, error) {
	for {
		r.mu.Lock()
		freed, taken := r.held[mark]
		if !taken {
			defer r.mu.Unlock()
			r.held[mark] = make(chan struct{})
			return r.records[mark], nil
		}
		r.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
			return Record{}, ctx.Err()
		}
	}
}

func (r *Registry) release(mark string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.held[mark])
	delete(r.held, mark)
}

func (r *Registry) save(mark string, record Record) error {
	if err := r.ledger.Save(mark, record); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.records[mark] = record
	return nil
}
