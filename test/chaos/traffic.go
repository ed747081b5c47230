package chaos

import (
	"slices"
	"sync"
	"time"

	"github.com/drover-fleet/drover/test/load"
	"github.com/drover-fleet/drover/test/rig"
)

// noticed is how long a gateway may take to see that an instance's connections
// have closed. A request that it sends on one before then is lost.
const noticed = 2 * time.Second

// kills holds when instances with traffic were killed.
type kills struct {
	mu  sync.Mutex
	all []kill
}

type kill struct {
	instance string
	at       time.Time
}

func (k *kills) note(instance string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.all = append(k.all, kill{instance, time.Now()})
}

// explain reports whether a loss was in flight at a kill, and not on another instance.
func (k *kills) explain(loss load.Loss) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.ContainsFunc(k.all, func(k kill) bool {
		return loss.Began.Before(k.at.Add(noticed)) && (loss.Instance == "" || loss.Instance == k.instance)
	})
}

// Apart counts the work that was lost with what the run itself killed.
type Apart struct {
	// Gateway and Instance count exchanges that were in flight through one.
	Gateway, Instance int
	// Refused counts the attempts to reach a gateway while it was dead.
	Refused int
}

// traffic is the load on one gateway.
type traffic struct {
	url   string
	kills *kills
	load  *load.Load

	mu sync.Mutex
	// The gateway last died at died, and was dead until back, or still is.
	dead       bool
	died, back time.Time
	apart      Apart
}

// excuse notes that the gateway is dead from kill until back is called.
func (t *traffic) excuse(kill func()) (back func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dead, t.died = true, time.Now()
	kill()
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.dead, t.back = false, time.Now()
	}
}

func (t *traffic) excused(loss load.Loss) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case loss.Began.Before(t.died):
		t.apart.Gateway++
	case t.dead || loss.Began.Before(t.back):
		t.apart.Refused++
	case t.kills.explain(loss):
		t.apart.Instance++
	default:
		return false
	}
	return true
}

// Load sends requests, streams and WebSockets through each gateway. Its finish
// ends that, and fails the test if any was lost but with something that was killed.
func (f *Fleet) Load() (finish func(*Figures)) {
	f.t.Helper()
	for _, t := range f.traffic {
		f.AwaitRoute(t.url, "v1")
		t.load = load.Start(load.Config{URL: t.url, Requests: 1, Streams: 4, Sockets: 4, Length: 2 * time.Second, Excused: t.excused})
		f.t.Cleanup(func() { t.load.Stop() })
	}
	return func(figures *Figures) {
		f.t.Helper()
		for n, t := range f.traffic {
			r := t.load.Stop()
			if r.Err() != nil || min(r.Requests.Finished, r.Streams.Finished, r.Sockets.Finished) == 0 {
				f.t.Errorf("work through gateway %d was lost: %s\n%v", n+1, r, r.Err())
			}
			figures.Requests += r.Requests.Finished
			figures.Streams += r.Streams.Finished
			figures.Sockets += r.Sockets.Finished
			figures.Lost += r.Requests.Failed + r.Requests.Cut + r.Streams.Failed + r.Streams.Cut + r.Sockets.Failed + r.Sockets.Cut
			figures.Apart.Gateway += t.apart.Gateway
			figures.Apart.Instance += t.apart.Instance
			figures.Apart.Refused += t.apart.Refused
		}
	}
}

// AwaitTraffic waits until each gateway has carried, from now on, more of each
// kind of exchange than can be in flight.
func (f *Fleet) AwaitTraffic() {
	f.t.Helper()
	for _, t := range f.traffic {
		was := t.load.Result()
		rig.Await(f.t, "more traffic", func() bool {
			r := t.load.Result()
			return min(r.Requests.Finished-was.Requests.Finished, r.Streams.Finished-was.Streams.Finished, r.Sockets.Finished-was.Sockets.Finished) > t.load.Streams
		})
	}
}
