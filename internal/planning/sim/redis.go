package sim

import (
	"slices"
	"time"

	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/protocol"
)

// redisName is what commands call the line to Redis.
const redisName = "redis"

const (
	leaseTTL   = 15 * time.Second
	renewEvery = 5 * time.Second
)

// redis is the server: keys that expire, leases that workers renew, and bars.
type redis struct {
	world *World
	keys  map[string]protocol.HostCordons
	// keptAt is when a planner last renewed the keys, and skew that planner's.
	keptAt time.Time
	skew   time.Duration
	// lost lists the cordons that have gone with no planner's word.
	lost []planning.Lapsed
	// barred holds the instances whose bars it has, and everBarred those that it has lost too.
	barred, everBarred map[string]bool
	// doubtUntil is when its counts of leases can be trusted again. Flushed is true
	// until a planner has found it empty.
	doubtUntil time.Time
	flushed    bool
	// renewAt is when workers next renew the leases that it has lost.
	renewAt time.Time
	// downSince is set while it can be neither read nor written.
	downSince time.Time
}

func newRedis(w *World) *redis {
	return &redis{world: w, keptAt: w.now, barred: map[string]bool{}, everBarred: map[string]bool{}}
}

func (r *redis) down() bool { return !r.downSince.IsZero() }

// kept reports whether a planner is in touch with it.
func (r *redis) kept() bool {
	return !r.down() && r.world.term != nil && !r.world.line(redisName).cut
}

func (r *redis) stop() {
	if !r.down() {
		r.downSince = r.world.now
	}
}

func (r *redis) start() {
	if r.down() && r.world.now.Sub(r.downSince) >= leaseTTL-renewEvery {
		r.loseLeases()
	}
	r.downSince = time.Time{}
	r.renew()
}

func (r *redis) flush() {
	r.drop(func(protocol.Cordon) bool { return true })
	r.keys, r.barred, r.flushed = nil, map[string]bool{}, true
	r.loseLeases()
}

func (r *redis) loseLeases() {
	for _, p := range r.world.processes() {
		p.unrecorded = p.leases
	}
	r.renewAt = r.world.now.Add(renewEvery)
}

func (r *redis) renew() {
	if r.renewAt.IsZero() || r.down() || r.world.now.Before(r.renewAt) {
		return
	}
	for _, p := range r.world.processes() {
		p.unrecorded = 0
	}
	r.renewAt = time.Time{}
}

// drop deletes some of the cordons.
func (r *redis) drop(match func(protocol.Cordon) bool) {
	for _, l := range r.world.lines {
		if keys := r.keys[l.name]; slices.ContainsFunc(keys.Cordons, match) {
			for _, c := range keys.Cordons {
				if match(c) {
					r.lost = append(r.lost, planning.Lapsed{Host: l.name, Owner: c.Owner})
				}
			}
			keys.Cordons = slices.DeleteFunc(slices.Clone(keys.Cordons), match)
			r.keys[l.name] = keys
		}
	}
}

// deadlines returns the times to come at which its answers change.
func (r *redis) deadlines() []time.Time {
	return slices.DeleteFunc([]time.Time{r.renewAt, r.doubtUntil}, func(t time.Time) bool { return !t.After(r.world.now) })
}

// age is called when time has passed.
func (r *redis) age() {
	now := r.world.now
	if r.renew(); r.kept() && r.world.moving() {
		r.keptAt = now
		return
	}
	r.drop(func(c protocol.Cordon) bool {
		if c.TTL > 0 {
			return now.Sub(r.keptAt) >= c.TTL
		}
		return !now.Add(r.skew).Before(c.ExpiresAt)
	})
}

// closed reports whether the keys say that a process takes no work.
func (r *redis) closed(p *process) bool {
	keys := r.keys[p.host.name]
	return keys.Paused || slices.ContainsFunc(keys.Cordons, func(c protocol.Cordon) bool {
		return len(c.Instances) == 0 || slices.ContainsFunc(c.Instances, func(i protocol.CordonedInstance) bool { return i.ID == p.Instance })
	})
}

// admits reports whether a process can have a lease. One whose bar was flushed
// could, and its host would then hold the stop signal back until the bar is sound.
// That is not modelled, since the planner's core has no part in it.
func (r *redis) admits(p *process) bool {
	return !r.down() && !r.everBarred[p.Instance] && !r.closed(p)
}

// count answers a watch, and bars its instance if it is to.
func (r *redis) count(watch protocol.LeaseWatch) protocol.Leases {
	leases, p := protocol.Leases{LeaseWatch: watch}, r.world.process(watch.Instance)
	if p != nil {
		leases.Held = p.leases - p.unrecorded
	}
	switch {
	case r.barred[watch.Instance]:
	case r.world.now.Before(r.doubtUntil):
		leases.Unknown = "Redis may have lost some"
	case watch.Bar && leases.Held == 0:
		r.barred[watch.Instance], r.everBarred[watch.Instance] = true, true
	}
	leases.Barred = r.barred[watch.Instance]
	return leases
}
