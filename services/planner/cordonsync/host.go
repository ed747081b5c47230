package cordonsync

import (
	"maps"
	"slices"
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/redisdb"
)

// A host is what is wanted of one host's keys, and what has been done about it.
type host struct {
	name redisdb.Host
	want protocol.HostCordons
	// stale asks for a write at once. Due, unless zero, is when the next is needed anyway.
	stale bool
	due   time.Time
	// written holds the values of the last write by key, and is nil before the first.
	written map[string]string
	// answered holds the last answer for each watched instance.
	answered map[string]protocol.Leases
}

func (h *host) set(want protocol.HostCordons) {
	h.want, h.stale = want, true
	maps.DeleteFunc(h.answered, func(instance string, _ protocol.Leases) bool {
		return !slices.ContainsFunc(want.Watches, func(w protocol.LeaseWatch) bool { return w.Instance == instance })
	})
}

func (h *host) watches(leasesKey string) bool {
	return slices.ContainsFunc(h.want.Watches, func(w protocol.LeaseWatch) bool { return h.name.Leases(w.Instance) == leasesKey })
}

func (h *host) order(now time.Time, resync time.Duration) order {
	o := order{Entries: entries(h.name, h.want, now, 3*resync), Written: h.written}
	for _, w := range h.want.Watches {
		o.Watches = append(o.Watches, watchOrder{
			Leases: h.name.Leases(w.Instance), Barred: h.name.Barred(w.Instance),
			Bar: w.Bar, WasBarred: h.answered[w.Instance].Barred,
		})
	}
	return o
}

// lapsed returns the owners whose cordons a write found gone, though they should have been
// there: this syncer wrote them, or an earlier one must have.
func (h *host) lapsed(r reply, now time.Time) (owners []string) {
	for _, c := range h.want.Cordons {
		key := h.name.Cordon(c.Owner)
		_, ours := h.written[key]
		inherited := h.written == nil && c.TTL > 0 && now.Sub(c.CreatedAt) > c.TTL
		if (ours || inherited) && remaining(c, now) > 0 && slices.Contains(r.Missing, key) {
			owners = append(owners, c.Owner)
		}
	}
	return owners
}

// wrote records an order that was made at a time and has been carried out.
func (h *host) wrote(o order, r reply, at time.Time, resync time.Duration) {
	h.stale, h.due, h.written = false, time.Time{}, map[string]string{}
	for _, e := range o.Entries {
		h.written[e.Key] = e.Value
	}
	if len(o.Entries)+len(o.Watches) == 0 {
		return
	}
	wait := resync
	for _, c := range h.want.Cordons {
		if c.TTL > 0 {
			wait = min(wait, c.TTL/3)
		} else if left := remaining(c, at); left > 0 {
			wait = min(wait, left)
		}
	}
	for _, c := range r.Counts {
		if r.Doubt > 0 {
			wait = min(wait, r.Doubt.duration())
		} else if c.Held > 0 {
			wait = min(wait, c.Expiry.duration())
		}
	}
	h.due = at.Add(wait)
}

// answer turns a reply's count for the i-th watch into what the planner is told.
func (h *host) answer(i int, r reply) protocol.Leases {
	watch, c := h.want.Watches[i], r.Counts[i]
	leases := protocol.Leases{LeaseWatch: watch, Held: c.Held, Expired: c.Expired, Barred: c.Barred}
	switch {
	case c.Barred:
	case c.Unreadable:
		leases.Unknown = "the Redis key " + h.name.Leases(watch.Instance) + " is not a sorted set"
	case r.Doubt > 0:
		leases.Unknown = "Redis " + r.Why + ", and workers are being given time to renew their leases"
	}
	return leases
}

// reportLeases passes an answer on, unless it is the one that was last given.
func (h *host) reportLeases(leases protocol.Leases, to func(protocol.Leases)) {
	if last, ok := h.answered[leases.Instance]; !ok || last != leases {
		h.answered[leases.Instance] = leases
		to(leases)
	}
}

// reportUnknown answers every watch without Redis. A bar is for good, so it stands.
func (h *host) reportUnknown(why string, to func(protocol.Leases)) {
	for _, watch := range h.want.Watches {
		if h.answered[watch.Instance].Barred {
			h.reportLeases(protocol.Leases{LeaseWatch: watch, Barred: true}, to)
		} else {
			h.reportLeases(protocol.Leases{LeaseWatch: watch, Unknown: why}, to)
		}
	}
}
