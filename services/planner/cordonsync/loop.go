package cordonsync

import (
	"context"
	"reflect"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/redisdb"
)

// A loop is the state of one Run, and belongs to its goroutine.
type loop struct {
	Config
	syncer *Syncer
	redis  *redis.Client
	hosts  map[redisdb.Host]*host

	nextAudit time.Time
	// since is the last reply's, and zero until this term has been accepted.
	since float64
	// down is why the last step failed. Being superseded makes that final.
	down       error
	superseded bool
	// refusedAt is when the database was last taken to be another fleet's, or zero if it is not.
	refusedAt time.Time

	evicts   string
	keyScan  keyScan
	reported *Condition
}

// auditPeriod is how often Redis is checked for losses, and tried while it is down.
func (l *loop) auditPeriod() time.Duration { return l.LeaseTTL / 15 }

// resync is how often a host with keys is written even if nothing seems amiss.
func (l *loop) resync() time.Duration { return 2 * l.LeaseTTL }

// fence is how long a term outlasts its syncer. It does end, or a fleet that was
// restored, and so counts from a lower term, could never write.
func (l *loop) fence() time.Duration { return 4 * l.LeaseTTL }

func (l *loop) run(ctx context.Context) {
	subscription := l.redis.Subscribe(ctx, redisdb.LeaseChannel)
	defer subscription.Close()
	messages := subscription.ChannelWithSubscriptions()
	for {
		l.step(ctx)
		select {
		case <-ctx.Done():
			return
		case <-l.syncer.wake:
		case <-time.After(time.Until(l.nextDue())):
		case message := <-messages:
			l.handleMessage(message)
			for range len(messages) {
				l.handleMessage(<-messages)
			}
		}
	}
}

func (l *loop) handleMessage(message any) {
	switch message := message.(type) {
	case *redis.Message:
		if h := l.hosts[redisdb.HostOf(message.Payload)]; h != nil && h.watches(message.Payload) {
			h.stale = true
		}
	case *redis.Subscription:
		// Releases went unheard while there was no subscription.
		for _, h := range l.hosts {
			h.stale = h.stale || len(h.want.Watches) > 0
		}
	}
}

func (l *loop) nextDue() time.Time {
	next := l.nextAudit
	if l.down != nil {
		return next
	}
	for _, h := range l.hosts {
		if h.stale {
			return time.Now()
		}
		if !h.due.IsZero() && h.due.Before(next) {
			next = h.due
		}
	}
	return next
}

// step does whatever is due, and reports what came of it.
func (l *loop) step(ctx context.Context) {
	if !time.Now().Before(l.nextAudit) {
		if !l.superseded {
			l.recordOutcome(l.audit(ctx))
		}
		l.nextAudit = time.Now().Add(l.auditPeriod())
	}
	for name, want := range l.syncer.takeChanges() {
		l.host(redisdb.Host(name)).set(want)
	}
	if l.down == nil {
		l.recordOutcome(l.writeDue(ctx))
	}
	if ctx.Err() == nil {
		l.report()
	}
}

func (l *loop) host(name redisdb.Host) *host {
	if l.hosts[name] == nil {
		l.hosts[name] = &host{name: name, answered: map[string]protocol.Leases{}}
	}
	return l.hosts[name]
}

// markAllStale has every host written again, those with no cordon too: an older
// snapshot may hold one that has since been removed.
func (l *loop) markAllStale() {
	for _, h := range l.hosts {
		h.stale = true
	}
}

func (l *loop) report() {
	condition := Condition{Taken: !l.refusedAt.IsZero(), Evicts: l.evicts, Strange: l.keyScan.foreign}
	if l.down != nil {
		condition.Down = l.down.Error()
		for _, h := range l.hosts {
			h.reportUnknown(condition.Down, l.Leases)
		}
	}
	if last := l.reported; last != nil && reflect.DeepEqual(*last, condition) {
		return
	}
	l.reported = &condition
	l.Log.Debug("the condition of Redis changed", "down", condition.Down, "foreign", condition.Strange)
	l.Condition(condition)
}
