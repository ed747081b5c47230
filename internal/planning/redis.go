package planning

import (
	"fmt"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning/draft"
	"github.com/drover-fleet/drover/internal/planning/lifecycle"
	"github.com/drover-fleet/drover/internal/planning/recovery"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
)

// Lapsed says that Redis was found without a cordon that is still wanted.
type Lapsed struct {
	Host, Owner string
}

// Apply implements [Input].
func (in Lapsed) Apply(d *draft.Draft) error {
	const reason = "Redis no longer had it, and it has been written again"
	name, ours := strings.CutPrefix(in.Owner, fleet.ReleaseOwnerPrefix)
	switch host := d.Hosts[in.Host]; {
	case host == nil:
	case !ours:
		d.NoteHost(host, draft.Expired, in.Owner, reason)
	case d.Apps[name] != nil:
		d.NoteApp(name, draft.Expired, events.Cordon{Host: in.Host, Owner: in.Owner, Reason: reason})
	}
	return nil
}

// RedisReport says how Redis stands.
type RedisReport struct {
	Down    string
	Taken   bool
	Evicts  string
	Strange []string
}

// maxStrange bounds the keys that are named as not being a planner's.
const maxStrange = 20

// Apply implements [Input].
func (in RedisReport) Apply(d *draft.Draft) error {
	d.Meta.Redis.Down, d.Meta.Redis.Strange = in.Down, in.Strange[:min(len(in.Strange), maxStrange)]
	d.Meta.Redis.Taken, d.Meta.Redis.Evicts = in.Taken, in.Evicts
	d.Put(d.Meta)
	return nil
}

// RedisLoss says that Redis may have lost leases and bars.
type RedisLoss struct {
	How string
}

// Apply implements [Input].
func (in RedisLoss) Apply(d *draft.Draft) error {
	for _, i := range d.Instances {
		if d.SpecOf(i).Drain.Leases && !i.Staged() {
			d.Meta.Redis.Loss = fleet.RedisLoss{How: in.How, At: d.Now}
			d.Put(d.Meta)
			break
		}
	}
	return nil
}

// LeaseReport is what Redis says of a draining instance.
type LeaseReport protocol.Leases

// Apply implements [Input].
func (in LeaseReport) Apply(d *draft.Draft) error {
	i, leases := d.Instances[in.Instance], protocol.Leases(in)
	if i != nil && i.PriorBar == fleet.BarUnknown {
		recovery.SettlePriorBar(d, i, leases)
	}
	if i == nil || i.Drain == nil || i.Drain.ID != in.Drain || i.Drain.Leases != nil && *i.Drain.Leases == leases {
		return nil
	}
	i.Drain.Leases = &leases
	if leases.Held+leases.Expired == 0 && leases.Unknown == "" {
		lifecycle.ProbeAgain(d, i)
	}
	d.Put(i)
	d.Revisit(d.Apps[i.App])
	return nil
}

// redisAlerts returns what needs a person in Redis and its leases.
func redisAlerts(s *fleet.State, now time.Time) (alerts []Alert) {
	add := func(kind, format string, args ...any) {
		alerts = append(alerts, Alert{Kind: kind, Message: fmt.Sprintf(format, args...)})
	}
	redis := s.Meta.Redis
	if redis.Taken {
		add("redis-taken", "%s, so no cordon or pause of this fleet is written there, and drains that count leases wait; "+
			"give each fleet a database of its own, or delete the key drover:planner if the other is gone for good", redis.Down)
	}
	if redis.Evicts != "" {
		add("redis-evicts", "Redis can evict keys (maxmemory-policy %s), leases and cordons among them; set the policy to noeviction", redis.Evicts)
	}
	if now.Sub(redis.Loss.At) < noticeShown {
		add("recovered", "Redis %s, as found at %s; a lease that was not renewed then is forgotten, and an instance that was being stopped may have taken work",
			redis.Loss.How, redis.Loss.At.Format(time.RFC3339))
	}
	for _, key := range redis.Strange {
		add("strange-cordon", "Redis holds a cordon that Drover does not act on: %s", key)
	}
	for i := range fleet.Sorted(s.Instances) {
		if expired := i.ExpiredLeases(); expired != "" {
			alerts = append(alerts, Alert{Kind: "lease-expired", App: i.App, Host: i.Host, Instance: i.ID, Message: i.String() + " is not stopped: " + expired})
		}
	}
	return alerts
}
