package cordonsync

import (
	"context"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

// hostsPerTrip keeps each round trip far inside its timeout.
const hostsPerTrip = 100

func (l *loop) writeDue(ctx context.Context) error {
	var due []*host
	now := time.Now()
	for _, h := range l.hosts {
		if h.stale || !h.due.IsZero() && !h.due.After(now) {
			due = append(due, h)
		}
	}
	for hosts := range slices.Chunk(due, hostsPerTrip) {
		if err := l.write(ctx, hosts); err != nil {
			return err
		}
	}
	return nil
}

// write makes Redis match for some hosts, each atomically, in one round trip.
func (l *loop) write(ctx context.Context, hosts []*host) error {
	now := time.Now()
	orders, results := make([]order, len(hosts)), make([]*redis.Cmd, len(hosts))
	pipe := l.redis.Pipeline()
	pipe.ScriptLoad(ctx, writeSource) // A pipeline cannot load it on finding that it is missing.
	for i, h := range hosts {
		orders[i] = h.order(now, l.resync())
		results[i] = pipe.EvalSha(ctx, writeScript.Hash(), append(claimKeys(), h.name.Written()), l.claim(), orders[i])
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	for i, h := range hosts {
		r, err := readReply(results[i])
		if err != nil {
			return err
		}
		l.observe(r)
		for _, owner := range h.lapsed(r, time.Now()) {
			l.Lapsed(string(h.name), owner)
		}
		h.wrote(orders[i], r, now, l.resync())
		for watch := range r.Counts {
			h.reportLeases(h.answer(watch, r), l.Leases)
		}
	}
	return nil
}

// observe notices that Redis may have lost data since the last reply.
func (l *loop) observe(r reply) {
	if r.Lost {
		l.Lost(r.Why)
	}
	if r.Since != l.since {
		l.since = r.Since
		l.markAllStale()
	}
}
