package planner

import (
	"context"
	"errors"
	"time"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/bus/wait"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/protocol"
)

const (
	// lookupTimeout bounds one host's answer about an image. It outlasts the host's
	// own limit, or an engine that hangs would be asked for ever and never named.
	lookupTimeout = 3 * time.Minute
	// maxLookups is how many images are looked up at once.
	maxLookups = 16
)

// lookUp puts the questions that queued releases have about their images to the
// hosts. One that gets no answer is still in the state, and is put again.
func (t *term) lookUp(ctx context.Context) {
	for _, app := range t.state.Apps {
		for _, lookup := range planning.Lookups(t.state, app) {
			question := planning.LookedUp{App: app.Name, Release: app.Queued, Host: lookup.Host, Image: lookup.Spec.Image}
			if !t.asking[question] && len(t.asking) < maxLookups {
				t.asking[question] = true
				t.errands.Go(func() { t.ask(ctx, question, lookup) })
			}
		}
	}
}

func (t *term) ask(ctx context.Context, question planning.LookedUp, lookup planning.Lookup) {
	call, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	reply, err := bus.Call[protocol.ResolveReply](call, t.Conn.NATS, bus.SubjectResolve(lookup.Host), protocol.ResolveRequest{Spec: lookup.Spec})
	answer := question
	answer.Digest = reply.Digest
	if refusal, refused := errors.AsType[bus.RemoteError](err); refused {
		answer.Error, err = refusal.Error(), nil
	} else if err != nil {
		wait.For(ctx, upkeepEvery)
	}
	t.arrive(ctx, func(b *batch) {
		if delete(t.asking, question); err == nil {
			b.add(answer, nil)
		}
	})
}
