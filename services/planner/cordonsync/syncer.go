// Package cordonsync copies the planner's cordons and pauses to Redis, where workers read
// them. It renews them, writes again what Redis loses, and reports the leases that drains
// are waiting for.
package cordonsync

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/redisdb"
)

// Config configures a [Syncer]. Its functions are called one at a time from
// [Syncer.Run], which waits for them. They may call [Syncer.Set], and may be nil.
type Config struct {
	URL string
	// Fleet is the fleet's id. A syncer changes nothing in a database that another fleet uses.
	Fleet string
	// RecoveredAt, unless zero, is when the fleet was last recovered or restored, which may
	// have changed its id.
	RecoveredAt time.Time
	// Term grows with each planner that takes over. A syncer changes nothing once one of a
	// later term has written.
	Term int64
	Log  *slog.Logger
	// Leases answers each watch, and again whenever the answer changes.
	Leases func(protocol.Leases)
	// Lapsed is told of a cordon that was gone while still wanted, and is back.
	Lapsed func(host, owner string)
	// Lost is told when Redis may have lost leases and bars, in words that follow "Redis".
	Lost func(how string)
	// Condition is called at the start and on each change.
	Condition func(Condition)
	// LeaseTTL is for tests, whose workers must then use the same. All the syncer's periods
	// scale with it.
	LeaseTTL time.Duration
}

// A Condition is what is wrong with Redis.
type Condition struct {
	// Down, if not empty, says why Redis cannot be used.
	Down string
	// Taken is true if that is because another fleet uses the database.
	Taken bool
	// Evicts, if not empty, is the policy by which Redis drops keys when it is full.
	Evicts string
	// Strange lists, in order, up to 100 cordon keys that hold something no planner
	// wrote, parsable or not. They are left alone.
	Strange []string
}

// A Syncer keeps one term's cordons in Redis.
type Syncer struct {
	config Config
	wake   chan struct{}

	mu      sync.Mutex
	changes map[string]protocol.HostCordons
}

// New returns a syncer that does nothing until it is run.
func New(config Config) *Syncer {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	config.LeaseTTL = cmp.Or(config.LeaseTTL, redisdb.LeaseTTL)
	if config.Leases == nil {
		config.Leases = func(protocol.Leases) {}
	}
	if config.Lapsed == nil {
		config.Lapsed = func(_, _ string) {}
	}
	if config.Lost == nil {
		config.Lost = func(string) {}
	}
	if config.Condition == nil {
		config.Condition = func(Condition) {}
	}
	return &Syncer{config: config, wake: make(chan struct{}, 1), changes: map[string]protocol.HostCordons{}}
}

// Set replaces what Redis should say of a host. It never blocks, and may be
// called from any goroutine, before Run too. A host that was never set is left
// as it is; one that has left the fleet is set to the zero value.
func (k *Syncer) Set(host string, want protocol.HostCordons) {
	want.Watches, want.Cordons = slices.Clone(want.Watches), slices.Clone(want.Cordons)
	for i, c := range want.Cordons {
		want.Cordons[i].Instances = slices.Clone(c.Instances)
	}
	k.mu.Lock()
	k.changes[host] = want
	k.mu.Unlock()
	select {
	case k.wake <- struct{}{}:
	default:
	}
}

func (k *Syncer) takeChanges() map[string]protocol.HostCordons {
	k.mu.Lock()
	defer k.mu.Unlock()
	changes := k.changes
	k.changes = map[string]protocol.HostCordons{}
	return changes
}

// Run keeps Redis until ctx ends, and then leaves the keys to lapse. It fails
// only on a bad URL: trouble with Redis is a [Condition].
func (k *Syncer) Run(ctx context.Context) error {
	client, err := redisdb.Open(k.config.URL)
	if err != nil {
		return err
	}
	defer client.Close()
	l := &loop{Config: k.config, syncer: k, redis: client, hosts: map[redisdb.Host]*host{}}
	l.run(ctx)
	return nil
}

// CheckURL returns an error, with no password in it, if url is no Redis URL.
func CheckURL(url string) error {
	_, err := redisdb.Parse(url)
	return err
}
