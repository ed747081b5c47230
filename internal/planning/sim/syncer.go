package sim

import (
	"maps"
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/protocol"
)

// A syncer copies the planner's cordons to Redis, and counts leases. It is a part of the planner, so its
// words can be late, and never overtake each other.
type syncer struct {
	*redis
	// written is the edition of the planner's cordons that Redis has, and watches
	// what those ask for.
	written int
	watches []protocol.LeaseWatch
	answers []protocol.Leases
	lapsed  []planning.Input
	news    bool
	// said and heard number its requests.
	said, heard int
}

func (k *syncer) restart() {
	*k = syncer{redis: k.redis, written: -1, said: k.said, heard: k.said}
}

func (*syncer) woken() bool { return false }

func (k *syncer) eager() bool { return k.news }

func (k *syncer) act() bool {
	t := k.world.term
	if t == nil || k.world.line(redisName).cut {
		return false
	}
	if k.written != t.edition {
		k.watches = nil
		for keys := range fleet.Sorted(t.cordons) {
			k.watches = append(k.watches, keys.Watches...)
		}
	}
	if !k.down() {
		k.write(t)
	}
	answers := make([]protocol.Leases, len(k.watches))
	for n, watch := range k.watches {
		answers[n] = k.answer(watch)
	}
	k.answers, k.news = answers, k.news || !slices.Equal(answers, k.answers)
	return false
}

// write makes Redis say what the planner wants, and notices what it has lost.
func (k *syncer) write(t *term) {
	w := k.world
	if k.flushed || w.now.Sub(k.keptAt) > leaseTTL/2 {
		k.doubtUntil = w.now.Add(leaseTTL)
	}
	if k.written != t.edition || k.flushed || len(k.lost) > 0 {
		k.keys = maps.Clone(t.cordons)
	}
	for _, lost := range k.lost {
		if slices.ContainsFunc(t.cordons[lost.Host].Cordons, func(c protocol.Cordon) bool { return c.Owner == lost.Owner }) {
			k.lapsed, k.news = append(k.lapsed, lost), true
		}
	}
	k.written, k.keptAt, k.skew, k.flushed, k.lost = t.edition, w.now, w.skew, false, nil
}

func (k *syncer) answer(watch protocol.LeaseWatch) protocol.Leases {
	switch {
	case slices.ContainsFunc(k.answers, func(l protocol.Leases) bool { return l.Instance == watch.Instance && l.Barred }):
		return protocol.Leases{LeaseWatch: watch, Barred: true}
	case k.down():
		return protocol.Leases{LeaseWatch: watch, Unknown: "Redis is down"}
	}
	return k.count(watch)
}

func (k *syncer) request(back func(message)) message {
	inputs := k.lapsed
	for _, leases := range k.answers {
		inputs = append(inputs, planning.LeaseReport(leases))
	}
	k.said++
	k.lapsed, k.news = nil, false
	said := k.said
	return func() {
		if said > k.heard {
			k.heard = said
			k.world.ask(func() { back(func() {}) }, inputs...)
		}
	}
}
