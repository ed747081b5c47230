package planner

import (
	"context"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/services/planner/cordonsync"
)

// newKeeper returns a keeper that knows every host's cordons, and whose findings
// become inputs.
func (t *term) newKeeper(ctx context.Context) *cordonsync.Keeper {
	k := cordonsync.New(cordonsync.Config{
		URL: t.Redis, Term: t.state.Meta.Term, Log: t.Log,
		Leases:    func(leases protocol.Leases) { t.submit(ctx, planning.LeaseReport(leases)) },
		Lapsed:    func(host, owner string) { t.submit(ctx, planning.Lapsed{Host: host, Owner: owner}) },
		Condition: func(c cordonsync.Condition) { t.submit(ctx, planning.RedisReport{Down: c.Down, Strange: c.Strange}) },
	})
	for name, host := range t.state.Hosts {
		k.Set(name, t.state.Cordons(host))
	}
	return k
}

// keep passes committed changes on to Redis.
func (t *term) keep(changes []fleet.Change) {
	if t.keeper == nil {
		return
	}
	touched := map[string]bool{}
	for _, change := range changes {
		switch record := change.Record.(type) {
		case *fleet.Host:
			touched[record.Name] = true
		case *fleet.Instance:
			// One that has never been closed has never been in Redis.
			touched[record.Host] = touched[record.Host] || record.Round != 0
		}
	}
	for name, is := range touched {
		if host := t.state.Hosts[name]; host == nil {
			t.keeper.Set(name, protocol.HostCordons{})
		} else if is {
			t.keeper.Set(name, t.state.Cordons(host))
		}
	}
}
