// Package planning is the planner's pure core. It takes a state, inputs and the
// time, and returns the records that changed and the events to send. It reads
// no clock, draws no random number and does no I/O, and the same arguments give
// the same result in the same order.
//
// An input only notes a fact. What to do next is worked out from the state
// alone, so an input that is repeated or late changes no outcome.
//
// A release begins by staging every instance that it needs ([Preview] shows
// that plan). Rolling brings staged instances into service a batch at a time,
// whether or not their release still runs, which is how a host that was silent
// converges. The release watches over that: it holds everything back until all
// is fetched, answers failures, and gives the verdict. An instance that is no
// longer wanted is retired, and from then on drains with no release's help.
package planning

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/pkg/events"
)

// Source is the CloudEvents source of the planner's events.
const Source = "/drover/planner"

// An Input is something that the planner has learned or been asked.
type Input interface {
	// apply returns an error, and changes nothing, if the input is refused.
	apply(*decider) error
}

// These inputs are never refused.
var _ = []Input{
	Takeover{},
	Submit{},
	SetAside{},
	Close{},
	HostReport{},
	HostSilent{},
	GatewaySilent{},
	LeaseReport{},
	RedisReport{},
	Lapsed{},
	LookedUp{},
	Surveyed{},
	Revoke{},
	Restore{},
	Recount{},
}

// A Decision is what one step asks of its caller: store the changes and the
// events together, and only then act on them.
type Decision struct {
	Changes []fleet.Change
	Events  []events.Event
	// Refusals holds, for each input, the reason why it was refused, or nil.
	Refusals []error
	// Next is the earliest deadline, when a step is due even with no input.
	Next time.Time
}

// Step takes in inputs and moves s as far as it can go at this time. If the
// decision cannot be stored, s must be thrown away.
func Step(s *fleet.State, now time.Time, inputs ...Input) Decision {
	d := &decider{State: s, now: now.UTC().Round(0), stirred: map[string]*fleet.App{}, entries: map[string][]entry{}}
	var decision Decision
	d.expireHolds()
	for _, input := range inputs {
		decision.Refusals = append(decision.Refusals, input.apply(d))
	}
	decision.Next = d.endRecovery()
	for _, app := range s.Apps {
		if !app.Due.IsZero() && !now.Before(app.Due) {
			d.stir(app)
		}
	}
	d.reconcile()
	d.admitHolds()
	d.bury()
	for _, app := range s.Apps {
		decision.Next = earlier(decision.Next, app.Due)
	}
	for _, h := range d.holds() {
		decision.Next = earlier(decision.Next, h.lapsesAt())
	}
	decision.Changes, decision.Events = s.TakeChanges(), d.events
	return decision
}

// A decider is one step in progress.
type decider struct {
	*fleet.State
	now     time.Time
	events  []events.Event
	stirred map[string]*fleet.App
	// entries holds each app's cordon plan, until it is published.
	entries map[string][]entry
}

// never is the zero time.
var never time.Time

// stir notes that an app may have something to do.
func (d *decider) stir(app *fleet.App) { d.stirred[app.Name] = app }

func (d *decider) stirAll() { maps.Copy(d.stirred, d.Apps) }

// reconcile takes each stirred app as far as it can go.
func (d *decider) reconcile() {
	for len(d.stirred) > 0 {
		for _, name := range slices.Sorted(maps.Keys(d.stirred)) {
			for edits := -1; edits != d.Edits(); {
				edits = d.Edits()
				d.advance(d.Apps[name])
				d.publishCordons(d.Apps[name])
			}
			delete(d.stirred, name)
		}
	}
}

// past reports whether a deadline has come, and asks for a step then if not.
func (d *decider) past(app *fleet.App, deadline time.Time) bool {
	if d.now.Before(deadline) {
		app.Due = earlier(app.Due, deadline)
		return false
	}
	return true
}

// earlier returns the earlier of two times, where zero means never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// emit adds an event, which belongs to release unless that is nil.
func (d *decider) emit(release *fleet.Release, data events.Payload) {
	if release != nil && release.Rehearses != "" {
		if data = d.relay(release, data); data == nil {
			return
		}
	}
	e := events.New(Source, strconv.FormatInt(d.NextSerial(d.now), 36), d.now, data)
	if release != nil {
		e.Release, e.TraceParent = release.ID, release.TraceParent
	}
	d.events = append(d.events, e)
}

// maxGaps is how many takeovers are remembered in [fleet.Meta.Gaps].
const maxGaps = 32

// Takeover begins a planner's term.
type Takeover struct {
	// LastEvent is the last sequence of the event stream.
	LastEvent uint64
	// LastOwnEvent is that of the last event which a planner put there, or zero.
	LastOwnEvent uint64
	// Redis is true if the planner has been given a Redis.
	Redis bool
	// ReplaceAfter is the planner's setting for [fleet.Meta.ReplaceAfter].
	ReplaceAfter time.Duration
}

func (in Takeover) apply(d *decider) error {
	last := d.Meta.Serial
	if last > d.now.UnixMilli() && !d.Meta.RestoredAt.IsZero() {
		// A recovery has left the serials ahead of the clock, which would leave no gap.
		d.Meta.Serial = max(last, d.now.Add(clockMargin).UnixMilli())
	}
	d.Meta.Term, d.Meta.Closing, d.Meta.Redis = d.NextSerial(d.now), nil, fleet.Redis{Used: in.Redis}
	d.Meta.Gaps = push(d.Meta.Gaps, fleet.Gap{After: last, Before: d.Meta.Term}, maxGaps)
	if d.Meta.Fleet == "" {
		d.Meta.Fleet = "f-" + strconv.FormatInt(d.Meta.Term, 36)
	}
	// Silence while no planner listened proves nothing.
	d.Meta.ReplaceAfter, d.Meta.QuorumSince = in.ReplaceAfter, never
	d.countQuorum()
	if d.Meta.Cursor > in.LastEvent {
		d.Meta.Cursor = in.LastOwnEvent // The event stream has been cut, or made anew.
	}
	d.stirAll()
	return nil
}
