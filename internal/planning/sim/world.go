// Package sim runs the planner's pure core against a modelled fleet: hosts,
// gateways and Redis that do what package protocol says, the links between them, work
// that comes and goes, and a clock. It is for tests.
//
// A [World] is driven by the text commands of [World.Do], so a hand-written
// transcript and a run of [Random] are the same thing, and either can be
// replayed. The rules that must always hold are checked after every step.
package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// maxExchanges is far more than any world needs to come to rest.
const maxExchanges = 500

// A World is a planner and all that it talks to.
type World struct {
	// now is the true time, and skew how far the planner's clock is ahead of it.
	now  time.Time
	skew time.Duration

	store *store
	// backup holds the records as the last backup found them.
	backup map[string][]byte
	// stream holds the messages on the manifest subjects.
	stream []planning.Input
	// term is nil while there is no planner.
	term *term

	// lines are in the order of their names.
	lines    []*line
	hosts    map[string]*host
	gateways map[string]*gateway
	redis    *redis
	faults   []fault
	// manual is true while nothing moves unless a command moves it.
	manual bool

	// tags holds the digest that each image stands for.
	tags map[string]string
	// manifests holds each app's text, and under "" that of any other app.
	manifests map[string]string
	parsed    map[string]*manifest.Manifest

	rules *rules
	story *story
}

// New returns a world with a planner and Redis, and no host or gateway.
func New() *World { return newWorld(newStore(true), newStory(true)) }

func newWorld(store *store, story *story) *World {
	w := &World{
		now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), store: store, story: story,
		hosts: map[string]*host{}, gateways: map[string]*gateway{},
		tags: map[string]string{}, manifests: map[string]string{}, parsed: map[string]*manifest.Manifest{},
	}
	w.rules, w.redis = newRules(w), newRedis(w)
	w.connect(redisName, &syncer{redis: w.redis})
	w.takeOver()
	return w
}

func (w *World) state() *fleet.State { return w.store.live }

// clock returns the time as the planner sees it.
func (w *World) clock() time.Time { return w.now.Add(w.skew) }

// A violation is what a world panics with when a rule is broken.
type violation string

func violate(format string, args ...any) { panic(violation(fmt.Sprintf(format, args...))) }

// moving reports whether things happen with no command to make them.
func (w *World) moving() bool { return !w.manual && (w.term == nil || !w.term.gathering) }

// settle lets everything that can happen at this time happen.
func (w *World) settle() {
	for range maxExchanges {
		moved := w.survey()
		for _, l := range w.lines {
			moved = l.exchange() || moved
		}
		if !moved {
			return
		}
	}
	violate("the fleet never comes to rest")
}

// pass moves the clock, and stops at each deadline on the way.
func (w *World) pass(d time.Duration) {
	w.decide()
	end := w.now.Add(d)
	for next, ok := w.nextDue(); ok && !next.After(end); next, ok = w.nextDue() {
		w.advance(next)
		if w.decide(); w.moving() {
			w.settle()
		}
	}
	w.advance(end)
}

// nextDue returns when the planner or Redis next does something by itself.
func (w *World) nextDue() (time.Time, bool) {
	times := w.redis.deadlines()
	if w.term != nil && !w.term.due.IsZero() {
		times = append(times, w.term.due.Add(-w.skew))
	}
	if len(times) == 0 {
		return time.Time{}, false
	}
	return slices.MinFunc(times, time.Time.Compare), true
}

func (w *World) advance(to time.Time) {
	w.now = to
	w.redis.age()
	w.stir()
}

// stir makes every host look at its processes again.
func (w *World) stir() {
	for _, h := range w.hosts {
		h.stirred = true
	}
}

// connect adds a peer.
func (w *World) connect(name string, p peer) {
	at, _ := slices.BinarySearchFunc(w.lines, name, func(l *line, name string) int { return cmp.Compare(l.name, name) })
	w.lines = slices.Insert(w.lines, at, &line{peer: p, name: name, world: w, unsure: true})
}

// disconnect takes a peer away, with all that it has on the wire.
func (w *World) disconnect(name string) {
	w.lines = slices.DeleteFunc(w.lines, func(l *line) bool { return l.name == name })
}

func (w *World) line(name string) *line {
	at := slices.IndexFunc(w.lines, func(l *line) bool { return l.name == name })
	if at < 0 {
		panic(misuse("there is no " + name))
	}
	return w.lines[at]
}

// process returns what an instance's host has of it, or nil.
func (w *World) process(id string) *process {
	if p := w.rules.made[id]; p != nil && !p.gone {
		return p
	}
	return nil
}

// processes returns every host's processes, in a stable order.
func (w *World) processes() []*process {
	var all []*process
	for _, l := range w.lines {
		if h, ok := l.peer.(*host); ok {
			all = append(all, h.processes...)
		}
	}
	return all
}
