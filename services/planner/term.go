package planner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/bus/wait"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/storage/store"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/services/planner/cordonsync"
)

const (
	// storeTimeout bounds one load or commit.
	storeTimeout = time.Minute
	// maxBatch is the most arrivals that share one commit.
	maxBatch = 2048
	// Once a decision has this many inputs, the planner rests before the next, for
	// twice as long as it took but at most longestRest. A step costs about the same
	// whatever its inputs, so a busy release would otherwise occupy a core.
	busyInputs  = 32
	longestRest = 200 * time.Millisecond
	// upkeepEvery is how often the planner looks for silent hosts and checks
	// that it has not been succeeded.
	upkeepEvery = 500 * time.Millisecond
)

// A term is one planner's time as the active one. Any error ends it, and the
// next term starts again from what is stored. One goroutine owns its fields.
type term struct {
	Config
	meters   *meters
	writer   *store.Writer
	state    *fleet.State
	hosts    map[string]*hostPeer
	gateways map[string]*gatewayPeer
	tunnels  map[string]*tunnelPeer
	rivals   rivals
	// asking holds the questions about images that errands are out with.
	asking  map[planning.LookedUp]bool
	errands sync.WaitGroup
	// surveying holds the temporary apps that errands are out asking hosts about.
	surveying map[string]bool
	// recounting holds the hosts that are being asked what they run.
	recounting map[string]bool
	// keeper is nil without Redis.
	keeper *cordonsync.Keeper
	// arrivals carries work from the goroutines that listen.
	arrivals chan arrival
	// next is the earliest deadline that the last decision named.
	next time.Time
	// upkeepAt is when that was last done.
	upkeepAt time.Time
}

// An arrival adds something that has come in to the batch being gathered.
type arrival func(*batch)

// A batch is the inputs of one step, and the answers that wait for its commit.
type batch struct {
	inputs  []planning.Input
	answers []func(planning.Decision)
	// confirm is true if an answer would do harm coming from a planner that has been
	// succeeded, and its receiver could not tell.
	confirm bool
}

// add adds an input. Answer, if not nil, is called with its refusal, or with
// nil once it has taken effect.
func (b *batch) add(input planning.Input, answer func(refusal error)) {
	if n := len(b.inputs); answer != nil {
		b.answers = append(b.answers, func(d planning.Decision) { answer(d.Refusals[n]) })
	}
	b.inputs = append(b.inputs, input)
}

// lead serves one term.
func lead(ctx context.Context, config Config, meters *meters) error {
	ctx, cancel := config.Conn.WhileConnected(ctx)
	defer cancel()
	t, err := takeOver(ctx, config, meters)
	if err != nil {
		return fmt.Errorf("taking over: %w", err)
	}
	group, ctx := errgroup.WithContext(ctx)
	subscriptions, err := t.listen(ctx)
	for _, sub := range subscriptions {
		defer bus.Unsubscribe(sub)
	}
	if err != nil {
		return err
	}
	t.Log.Info("active", "hosts", len(t.state.Hosts), "instances", len(t.state.Instances))
	meters.active.Store(t)
	defer meters.active.Store(nil)
	t.Ready()
	cursor := t.state.Meta.Cursor
	if t.Redis != "" {
		t.keeper = t.newKeeper(ctx)
		group.Go(func() error { return t.keeper.Run(ctx) })
	}
	group.Go(func() error { return t.writer.Deliver(ctx) })
	group.Go(func() error { return t.readManifests(ctx, cursor) })
	group.Go(func() error { return t.sweep(ctx) })
	group.Go(func() error { return t.run(ctx) })
	defer t.errands.Wait()
	if err := group.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return context.Cause(ctx)
}

// takeOver loads the state and makes the commit that fences any other planner.
func takeOver(ctx context.Context, config Config, meters *meters) (*term, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if err := config.Conn.Provision(ctx); err != nil {
		return nil, err
	}
	stream, err := config.Conn.JetStream.Stream(ctx, events.Stream)
	if err != nil {
		return nil, err
	}
	t := &term{
		Config: config, meters: meters, hosts: map[string]*hostPeer{}, gateways: map[string]*gatewayPeer{}, tunnels: map[string]*tunnelPeer{},
		asking: map[planning.LookedUp]bool{}, surveying: map[string]bool{}, arrivals: make(chan arrival, maxBatch), upkeepAt: time.Now(),
		recounting: map[string]bool{},
	}
	if t.writer, t.state, err = store.Open(ctx, config.Conn); err != nil {
		return nil, err
	}
	t.writer.Log = config.Log
	takeover := planning.Takeover{LastEvent: stream.CachedInfo().State.LastSeq, Redis: config.Redis != "", ReplaceAfter: config.ReplaceAfter}
	return t, t.decide(ctx, &batch{inputs: []planning.Input{takeover}})
}

// run gathers whatever has arrived, decides, and does so again.
func (t *term) run(ctx context.Context) error {
	for name := range t.state.Hosts {
		t.host(name).link.Wake(t.Conn.NATS)
	}
	for name := range t.state.Gateways {
		t.gateway(name).link.Wake(t.Conn.NATS)
	}
	upkeep := time.NewTicker(upkeepEvery)
	defer upkeep.Stop()
	for {
		t.lookUp(ctx)
		t.survey(ctx)
		var due <-chan time.Time
		if !t.next.IsZero() {
			due = time.After(time.Until(t.next))
		}
		var b batch
		select {
		case <-ctx.Done():
			return ctx.Err()
		case arrive := <-t.arrivals:
			arrive(&b)
			for range len(t.arrivals) {
				(<-t.arrivals)(&b)
			}
		case <-upkeep.C:
			if err := t.upkeep(ctx, &b); err != nil {
				return err
			}
		case <-due:
		}
		began := time.Now()
		if err := t.decide(ctx, &b); err != nil {
			return err
		}
		if len(b.inputs) >= busyInputs {
			wait.For(ctx, min(2*time.Since(began), longestRest))
		}
	}
}

// decide makes one step, stores it, and then lets the world know.
func (t *term) decide(ctx context.Context, b *batch) error {
	var decision planning.Decision
	if now := time.Now(); len(b.inputs) > 0 || !t.next.IsZero() && !now.Before(t.next) {
		decision = planning.Step(t.state, now, b.inputs...)
		if err := t.commit(ctx, decision); err != nil {
			return err
		}
		t.next = decision.Next
		t.introduce(decision.Changes)
		t.route(decision.Changes)
		t.assign(decision.Changes)
		t.keep(decision.Changes)
		t.narrate(decision.Events)
		t.trace(decision.Events)
		t.meters.count(t.state, decision.Events)
	}
	if b.confirm && len(decision.Changes) == 0 {
		if err := t.confirm(ctx); err != nil {
			return err
		}
	}
	for _, answer := range b.answers {
		answer(decision)
	}
	return nil
}

func (t *term) commit(ctx context.Context, decision planning.Decision) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return t.writer.Commit(ctx, decision.Changes, decision.Events)
}

func (t *term) confirm(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return t.writer.Confirm(ctx)
}

// upkeep does the chores that no event prompts.
func (t *term) upkeep(ctx context.Context, b *batch) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if err := t.writer.Check(ctx); err != nil {
		return err
	}
	t.findSilent(b)
	// An empty commit clears the outbox of what has been delivered.
	return t.commit(ctx, planning.Decision{})
}

// arrive hands work to the goroutine that owns the term.
func (t *term) arrive(ctx context.Context, a arrival) {
	select {
	case t.arrivals <- a:
	case <-ctx.Done():
	}
}

// submit hands an input to the goroutine that owns the term.
func (t *term) submit(ctx context.Context, input planning.Input) {
	t.arrive(ctx, func(b *batch) { b.add(input, nil) })
}
