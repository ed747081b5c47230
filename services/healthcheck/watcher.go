package healthcheck

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/services/healthcheck/internal/judge"
)

const (
	// saveRetry is the wait before a failed write of the ledger is tried again.
	saveRetry = time.Second
	// tick is what distant alarms are rounded up to, so that many fire together. Waking the
	// process costs as much as a probe.
	tick = 10 * time.Millisecond
)

var firstTick = time.Now()

// A watcher does for one instance what its judge asks. Each has a goroutine, so
// a slow probe or write holds up no other instance.
type watcher struct {
	checker *checker
	id      string

	targets  chan *protocol.Target // holds the latest only
	stopping chan struct{}
	done     chan struct{}
	results  chan probeResult

	// The goroutine of run alone uses the rest.
	instance *judge.Instance
	prober   prober
	probes   map[*judge.Check]context.CancelFunc
	probing  sync.WaitGroup
	saved    judge.Snapshot
	unsaved  []events.Event
	failing  bool // the last write failed
}

type probeResult struct {
	check  *judge.Check
	result judge.Result
}

func newWatcher(c *checker, id string, snapshot judge.Snapshot) *watcher {
	return &watcher{
		checker: c, id: id,
		targets: make(chan *protocol.Target, 1), stopping: make(chan struct{}), done: make(chan struct{}), results: make(chan probeResult),
		instance: judge.Resume(snapshot, time.Now()),
		prober:   prober{nats: c.Conn.NATS, host: c.Host, redis: c.Redis},
		probes:   map[*judge.Check]context.CancelFunc{},
		saved:    snapshot,
	}
}

// setTarget hands over the instance's latest target, without waiting.
func (w *watcher) setTarget(target protocol.Target) {
	select {
	case <-w.targets:
	default:
	}
	w.targets <- &target
}

// stop says that the target is gone, and waits until the instance has been
// forgotten, so that no key ever has two watchers.
func (w *watcher) stop() {
	close(w.stopping)
	<-w.done
}

func (w *watcher) run(ctx context.Context) {
	defer close(w.done)
	defer w.probing.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	alarm := time.NewTimer(math.MaxInt64)
	defer alarm.Stop()
	synced := w.checker.synced
	if w.saved.Target == nil {
		synced = nil // With nothing stored, there is nothing to do until a target comes.
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.stopping:
			w.forget()
			return
		case target := <-w.targets:
			w.observe(target)
		case p := <-w.results:
			w.catchUp()
			w.endProbe(p.check)
			w.instance.Record(p.check, p.result, time.Now())
		case <-synced:
			synced = nil
			w.catchUp()
		case <-alarm.C:
			w.catchUp()
		}
		w.act(ctx, alarm)
	}
}

// catchUp takes in a target that is waiting. It goes before results and alarms,
// which mean nothing if the process has been stopped.
func (w *watcher) catchUp() {
	select {
	case target := <-w.targets:
		w.observe(target)
	default:
	}
}

func (w *watcher) observe(target *protocol.Target) { w.instance.Observe(*target, time.Now()) }

// act brings the probes, the ledger and the alarm in line with the judge.
func (w *watcher) act(ctx context.Context, alarm *time.Timer) {
	now := time.Now()
	due := w.instance.Advance(now)
	snapshot := w.instance.Snapshot()
	for check := range w.probes {
		if !w.instance.Awaits(check) {
			w.endProbe(check)
		}
	}
	w.prober.setTarget(snapshot.Target)
	for _, check := range due {
		w.beginProbe(ctx, check, snapshot.Verdict.Health)
	}
	w.commit(snapshot)

	next, ok := w.instance.Next(now)
	if retry := now.Add(saveRetry); w.failing && (!ok || retry.Before(next)) {
		next, ok = retry, true
	}
	if ok {
		alarm.Reset(time.Until(onTick(now, next)))
	} else {
		alarm.Stop()
	}
}

// onTick puts an alarm off until the next tick, if that adds at most 1% to the wait.
func onTick(now, alarm time.Time) time.Time {
	if alarm.Sub(now) < 100*tick {
		return alarm
	}
	return alarm.Add(tick - alarm.Sub(firstTick)%tick)
}

func (w *watcher) beginProbe(ctx context.Context, check *judge.Check, health events.Health) {
	ctx, w.probes[check] = context.WithCancel(ctx)
	prober := w.prober
	w.probing.Go(func() {
		began := time.Now()
		result := prober.probe(ctx, check.PortCheck)
		if ctx.Err() != nil {
			return // It failed for being called off, which is not the instance's fault.
		}
		w.checker.metrics.count(prober.target, result.Outcome, began)
		if result.Outcome == judge.Failed && health == events.Healthy {
			// The instance may be failing because it was told to stop, and the provisioner may
			// not have said so yet.
			w.checker.refresh(ctx)
		}
		select {
		case w.results <- probeResult{check, result}:
		case <-ctx.Done():
		}
	})
}

func (w *watcher) endProbe(check *judge.Check) {
	if cancel := w.probes[check]; cancel != nil {
		cancel()
		delete(w.probes, check)
	}
}
