package planner

import (
	"context"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/services/planner/cordonsync"
)

// newCordonSync returns what copies every host's cordons to Redis. What it finds there,
// such as leases, becomes inputs.
func (t *term) newCordonSync(ctx context.Context) *cordonsync.Syncer {
	k := cordonsync.New(cordonsync.Config{
		URL: t.Redis, Fleet: t.state.Meta.Fleet, RecoveredAt: t.state.Meta.RestoredAt, Term: t.state.Meta.Term, Log: t.Log,
		Leases:    func(leases protocol.Leases) { t.submit(ctx, planning.LeaseReport(leases)) },
		Lapsed:    func(host, owner string) { t.submit(ctx, planning.Lapsed{Host: host, Owner: owner}) },
		Lost:      func(how string) { t.submit(ctx, planning.RedisLoss{How: how}) },
		Condition: func(c cordonsync.Condition) { t.submit(ctx, planning.RedisReport(c)) },
	})
	for name, host := range t.state.Hosts {
		k.Set(name, t.state.Cordons(host))
	}
	return k
}

// updateRedis passes committed changes on to Redis.
func (t *term) updateRedis(changes []fleet.Change) {
	if t.cordonSync == nil {
		return
	}
	touched := map[string]bool{}
	for _, change := range changes {
		switch record := change.Record.(type) {
		case *fleet.Host:
			touched[record.Name] = true
		case *fleet.Instance:
			// An instance that has never been cordoned has never been in Redis.
			touched[record.Host] = touched[record.Host] || record.Round != 0
		}
	}
	for name, is := range touched {
		if host := t.state.Hosts[name]; host == nil {
			t.cordonSync.Set(name, protocol.HostCordons{})
		} else if is {
			t.cordonSync.Set(name, t.state.Cordons(host))
		}
	}
}
