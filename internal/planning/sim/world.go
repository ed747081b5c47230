// Package sim runs the planner's pure core against a modelled fleet: hosts,
// gateways and Redis that do what package wire says, work that comes and goes,
// and a clock. It is for tests.
//
// A [World] is driven by the text commands of [World.Do], so a hand-written
// transcript and a run of [Random] are the same thing, and either can be
// replayed. The rules that must always hold are checked after every step.
package sim

import (
	"fmt"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
)

// maxExchanges is far more than any world needs to come to rest.
const maxExchanges = 500

// replaceAfter is how long a host is silent before its instances are replaced.
const replaceAfter = 24 * time.Hour

// A World is a planner and all that it talks to.
type World struct {
	now   time.Time
	store *store
	// due is when the planner has asked for its next step.
	due time.Time

	links    map[string]*link
	hosts    map[string]*host
	gateways map[string]*gateway
	redis    *redis
	faults   []fault
	// manual is true while nothing moves unless a command moves it.
	manual bool

	// tags holds the digest that each image stands for.
	tags     map[string]string
	manifest string
	// sequence is that of the last message on a manifest subject.
	sequence uint64

	rules *rules
	story *story
}

// New returns a world with a planner and Redis, and no host or gateway.
func New() *World {
	w := &World{
		now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), store: newStore(), story: newStory(),
		links: map[string]*link{}, hosts: map[string]*host{}, gateways: map[string]*gateway{}, tags: map[string]string{},
	}
	w.rules, w.redis = newRules(w), &redis{world: w, barred: map[string]bool{}}
	w.links["redis"] = &link{peer: w.redis}
	w.takeOver()
	return w
}

func (w *World) state() *fleet.State { return w.store.live }

// A violation is what a world panics with when a rule is broken.
type violation string

func violate(format string, args ...any) { panic(violation(fmt.Sprintf(format, args...))) }

// step gives the planner one step, and checks what it decided.
func (w *World) step(inputs ...planning.Input) {
	decision := w.store.step(w.now, inputs)
	if w.due = decision.Next; !w.due.IsZero() && !w.due.After(w.now) {
		violate("the next step is due at once, so the planner would spin")
	}
	w.story.add(decision)
	w.rules.check(decision)
}

// takeOver replaces the planner with one that knows only what is stored.
func (w *World) takeOver() {
	w.store.reload()
	w.step(planning.Takeover{LastEvent: w.sequence, Redis: true, ReplaceAfter: replaceAfter})
	for _, l := range w.links {
		l.last = nil
	}
}

// settle lets everything that can happen at this time happen.
func (w *World) settle() {
	for range maxExchanges {
		moved := false
		for l := range fleet.Sorted(w.links) {
			moved = w.exchange(l) || moved
		}
		if !moved {
			return
		}
	}
	violate("the fleet never comes to rest")
}

// pass moves the clock, with a step at each deadline on the way.
func (w *World) pass(d time.Duration) {
	end := w.now.Add(d)
	for !w.due.IsZero() && !w.due.After(end) {
		w.now = w.due
		if w.step(); !w.manual {
			w.settle()
		}
	}
	w.now = end
}

// process returns what an instance's host has of it, or nil.
func (w *World) process(id string) *process {
	for _, h := range w.hosts {
		if p := h.processes[id]; p != nil {
			return p
		}
	}
	return nil
}

// processes returns every host's processes, in a stable order.
func (w *World) processes() []*process {
	var all []*process
	for h := range fleet.Sorted(w.hosts) {
		for p := range fleet.Sorted(h.processes) {
			all = append(all, p)
		}
	}
	return all
}
