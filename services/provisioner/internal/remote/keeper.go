package remote

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/drover-fleet/drover/internal/bus/wait"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
)

const (
	// While something is under way, steps come quickly at first and then back off.
	firstPause = 100 * time.Millisecond
	lastPause  = 5 * time.Second
	// patience is how many failures in a row it takes to give up on a call, or to
	// call a healthy thing unhealthy.
	patience = 3
)

// A Goal is what is wanted of a thing.
type Goal int

// The goals.
const (
	Run    Goal = iota // make it or update it, once, and watch it
	Watch              // change nothing
	Delete             // delete it, if it exists and is ours
)

// Orders are what one step is to work towards.
type Orders struct {
	Goal Goal
	// Request needs no ID.
	Request Request
	// Count asks how much work the thing has.
	Count bool
	// Worked means that a count which cannot be read holds up a delete, and Forced
	// that no count does.
	Worked, Forced bool
	Resolution     protocol.Resolution
}

// A View is what a step has found out. Secrets are masked in it.
type View struct {
	protocol.Remote
	// Failure says why the thing will not get this instance's config.
	Failure string
	Blocked bool
	Deleted bool
	// Work is set if a count was asked for.
	Work protocol.Work
	// Pause is how long to wait before the next step, unless the orders change.
	Pause time.Duration
}

// A Keeper looks after one thing on behalf of one instance. It never makes a thing
// again by itself: that takes another instance, or an operator's word.
type Keeper struct {
	registry *Registry
	driver   Driver
	instance string

	mark   string // set once it is held
	record Record
	view   View
	// elsewhere is true if the last read found it only with the record's variables.
	elsewhere bool
	// notBefore is when the other side is willing to be called again.
	notBefore time.Time
	// deleteAgain is when a delete that was accepted has had its time.
	deleteAgain time.Time
	pause       wait.Backoff
	// These count failures in a row: of attempts to create or update, and of reads.
	refusals, misses int
}

// Keeper returns a keeper that starts from what its instance last reported. It must be closed.
func (r *Registry) Keeper(d Driver, instance string, last protocol.Remote) *Keeper {
	last.Health = cmp.Or(last.Health, events.Starting)
	pause := wait.Backoff{First: firstPause, Longest: min(lastPause, r.pace.Interval)}
	return &Keeper{registry: r, driver: d, instance: instance, view: View{Remote: last}, pause: pause}
}

// Close lets the next instance have the thing.
func (k *Keeper) Close() {
	if k.mark != "" {
		k.registry.release(k.mark)
	}
}

// A step is one move towards some orders.
type step struct {
	*Keeper
	Orders
	// word is a resolution that has yet to be acted on, or nil.
	word *protocol.Resolution
}

// Step makes the next few calls. It is safe to cut short at any point.
func (k *Keeper) Step(ctx context.Context, orders Orders) View {
	if k.mark == "" {
		// The orders may be about to change, if this instance is the one to let go.
		brief, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		record, err := k.registry.hold(brief, orders.Request.Mark)
		if err != nil {
			return k.view
		}
		k.mark, k.record = orders.Request.Mark, record
	}
	select {
	case <-time.After(time.Until(k.notBefore)):
	case <-ctx.Done():
		return k.view
	}
	s := step{Keeper: k, Orders: orders}
	// A word that was given about an earlier doubt says nothing of a later one.
	if orders.Resolution.Serial != k.record.Heard && (k.record.Blocked || k.view.Undeleted != "") {
		s.word = &orders.Resolution
	}
	k.view.Failure, k.view.Work = "", protocol.Work{}
	k.view.Pause = k.pause.Next()
	if err := s.take(ctx); err != nil {
		k.view.Reason = err.Error()
		k.notBefore = time.Now().Add(RetryAfter(err))
	}
	if orders.Count {
		k.view.Work = s.count(ctx)
	}
	k.view.Blocked, k.view.Deleted = k.record.Blocked, k.record.Phase == Deleted
	return k.view.masked(orders.Request.Secrets)
}

func (s step) take(ctx context.Context) error {
	switch s.record.Phase {
	case Submitting:
		return s.look(ctx)
	case Submitted, Appeared:
		if s.Goal == Delete {
			return s.remove(ctx)
		}
		return s.watch(ctx)
	case Deleted:
		return nil
	}
	switch s.Goal {
	case Delete:
		return s.note(Record{Phase: Deleted}, "nothing was made")
	case Watch:
		s.rest()
		return nil
	}
	return s.create(ctx)
}

// note stores a record, tells the log why, and asks for the next step at once.
func (s step) note(record Record, format string, args ...any) error {
	record.Heard, record.Env = s.Resolution.Serial, s.record.Env
	if record.Applied == s.instance {
		record.Env = s.Request.Env
	}
	if err := s.registry.save(s.mark, record); err != nil {
		return err
	}
	s.record, s.view.Pause = record, 0
	s.pause.Reset()
	fmt.Fprintf(s.Request.Log, "drover: %s: %s\n", record.Phase, fmt.Sprintf(format, args...))
	return nil
}

// rest puts the next step off, since nothing is under way.
func (s step) rest() {
	if !s.Count {
		s.view.Pause = s.registry.pace.Interval
		s.pause.Reset()
	}
}

// about returns the request for the thing with this id.
func (s step) about(id string) Request {
	r := s.Request
	if r.ID = id; s.elsewhere {
		r.Env = s.record.Env
	}
	return r
}

// refused counts an attempt that failed, and gives up if another is no use. One
// that provably did not arrive is tried for as long as the instance may take.
func (s step) refused(what string, err error) error {
	if !IsNotSubmitted(err) {
		s.refusals++
	}
	err = fmt.Errorf("could not %s it: %w", what, err)
	if IsFinal(err) || s.refusals >= patience {
		s.view.Failure = err.Error()
	}
	return err
}

func (s step) count(ctx context.Context) protocol.Work {
	switch {
	case s.record.Phase == Submitting:
		return protocol.Work{State: protocol.WorkUnknown, Reason: "nobody knows yet whether it exists"}
	case s.record.ID == "" || s.view.Missing:
		return protocol.Work{State: protocol.WorkIdle}
	case time.Now().Before(s.notBefore):
		return protocol.Work{State: protocol.WorkUnknown, Reason: "its work cannot be counted: " + s.view.Reason}
	}
	switch count, err := s.driver.Busy(ctx, s.about(s.record.ID)); {
	case err != nil:
		s.notBefore = time.Now().Add(RetryAfter(err))
		return protocol.Work{State: protocol.WorkUnknown, Reason: "its work cannot be counted: " + err.Error()}
	case count > 0:
		return protocol.Work{State: protocol.WorkBusy, Reason: fmt.Sprintf("its driver's count of work is %d", count)}
	}
	return protocol.Work{State: protocol.WorkIdle}
}
