package sim

import (
	"reflect"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/protocol"
)

// replaceAfter is how long a host is silent before its instances are replaced.
const replaceAfter = 24 * time.Hour

// A term is what a planner keeps around its core, and loses in a crash. Like the
// service, it tells its peers only of the records that a decision has changed.
type term struct {
	hosts    map[string]*end[protocol.Assignment, protocol.Observation]
	gateways map[string]*end[protocol.Backend, protocol.Traffic]
	// table is what gateways route by. Rerouted is true until the rules have seen its last change.
	table    map[string]protocol.Backend
	rerouted bool
	// cordons is what Redis should say of each host, and edition counts its changes.
	cordons map[string]protocol.HostCordons
	edition int

	// inputs are for the next step, and answers wait for its commit.
	inputs  []planning.Input
	answers []func()
	// gathering is true while that step waits for more.
	gathering bool
	// due is when a step is wanted even with no input, by the planner's clock.
	due time.Time
}

// takeOver replaces the planner with one that knows only what is stored.
func (w *World) takeOver() {
	w.store.reload()
	s := w.state()
	w.term = &term{
		hosts: map[string]*end[protocol.Assignment, protocol.Observation]{}, gateways: map[string]*end[protocol.Backend, protocol.Traffic]{},
		cordons: map[string]protocol.HostCordons{}, table: s.Table(), rerouted: true,
	}
	for name, h := range s.Hosts {
		w.term.cordons[name] = s.Cordons(h)
	}
	w.step(planning.Takeover{LastEvent: uint64(len(w.stream)), Redis: true, ReplaceAfter: replaceAfter})
	for _, in := range w.stream[s.Meta.Cursor:] {
		w.step(in)
	}
	for _, l := range w.lines {
		l.unsure = true
	}
	w.line(redisName).restart()
}

// publish stores a message, whose sequence must be [World.sequence].
func (w *World) publish(in planning.Input) {
	w.stream = append(w.stream, in)
	w.step(in)
}

// sequence returns the place of the next message in the stream.
func (w *World) sequence() uint64 { return uint64(len(w.stream)) + 1 }

// step hands the planner inputs, if there is one.
func (w *World) step(inputs ...planning.Input) { w.ask(func() {}, inputs...) }

// ask is step, with an answer that is given once the decision is stored.
func (w *World) ask(answer func(), inputs ...planning.Input) {
	if t := w.term; t != nil {
		if t.inputs, t.answers = append(t.inputs, inputs...), append(t.answers, answer); !t.gathering {
			w.decide()
		}
	}
}

// decide takes a step if there is cause for one, checks it, and lets the world know.
func (w *World) decide() {
	t, now := w.term, w.clock()
	if t == nil {
		return
	}
	inputs, answers := t.inputs, t.answers
	t.inputs, t.answers, t.gathering = nil, nil, false
	if len(inputs) > 0 || !t.due.IsZero() && !now.Before(t.due) {
		decision := w.store.step(now, inputs)
		if t.due = decision.Next; !t.due.IsZero() && !t.due.After(now) {
			violate("the next step is due at once, so the planner would spin")
		}
		t.tell(w.state(), decision.Changes)
		w.story.add(decision)
		w.rules.check(inputs, decision)
	}
	for _, answer := range answers {
		answer()
	}
}

// tell passes changes on to those that they concern.
func (t *term) tell(s *fleet.State, changes []fleet.Change) {
	touched := map[string]bool{}
	for _, change := range changes {
		switch record := change.Record.(type) {
		case *fleet.Host:
			if touched[record.Name] = true; change.Deleted {
				delete(t.hosts, record.Name)
			}
		case *fleet.Gateway:
			if change.Deleted {
				delete(t.gateways, record.Name)
			}
		case *fleet.Instance:
			touched[record.Host] = touched[record.Host] || record.Round != 0
			t.assign(s, record, change.Deleted)
		}
	}
	for key, backend := range s.TableChanges(changes) {
		t.route(key, backend)
	}
	for name, is := range touched {
		if h := s.Hosts[name]; h == nil {
			delete(t.cordons, name)
		} else if is {
			t.cordons[name] = s.Cordons(h)
		}
		t.edition++
	}
}

func (t *term) assign(s *fleet.State, i *fleet.Instance, deleted bool) {
	switch e := t.hosts[i.Host]; {
	case e == nil:
	case deleted:
		e.delete(i.ID)
	default:
		e.put(i.ID, s.Assignment(i))
	}
}

func (t *term) route(key string, backend *protocol.Backend) {
	was, listed := t.table[key]
	switch {
	case backend == nil && !listed, backend != nil && reflect.DeepEqual(was, *backend):
		return
	case backend == nil:
		delete(t.table, key)
	default:
		t.table[key] = *backend
	}
	t.rerouted = true
	for _, e := range t.gateways {
		if backend == nil {
			e.delete(key)
		} else {
			e.put(key, *backend)
		}
	}
}

// host returns the planner's end of a host's link.
func (t *term) host(s *fleet.State, name string) *end[protocol.Assignment, protocol.Observation] {
	if t.hosts[name] == nil {
		t.hosts[name] = newEnd[protocol.Assignment, protocol.Observation]()
		if h := s.Hosts[name]; h != nil {
			for _, id := range h.Strays {
				t.hosts[name].mirror.Assume(id)
			}
			for _, i := range h.Instances {
				t.assign(s, i, false)
			}
		}
	}
	return t.hosts[name]
}

// gateway returns the planner's end of a gateway's link.
func (t *term) gateway(name string) *end[protocol.Backend, protocol.Traffic] {
	if t.gateways[name] == nil {
		t.gateways[name] = newEnd[protocol.Backend, protocol.Traffic]()
		for key, backend := range t.table {
			t.gateways[name].put(key, backend)
		}
	}
	return t.gateways[name]
}
