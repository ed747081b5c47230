package chaos

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
)

// damages are what a [Damage] can do to the state's files.
var damages = []bustest.Damage{bustest.Flip, bustest.Halve, bustest.Empty}

// harmStore spoils the state on every server at once, since a cluster mends one by itself.
func (f *Fleet) harmStore(fault Fault) (heal func()) {
	f.t.Helper()
	if fault.Harm == Wipe {
		f.await(func() error {
			ctx, cancel := context.WithTimeout(f.t.Context(), noticed)
			defer cancel()
			if err := f.Client.JetStream.DeleteStream(ctx, bus.StateStream); !errors.Is(err, jetstream.ErrStreamNotFound) {
				return err
			}
			return nil
		})
		return f.awaitStore
	}
	f.awaitStore()
	// A server that was killed would write the lost messages again, from the cluster's log.
	for _, server := range f.Parts[NATS] {
		server.Signal(syscall.SIGTERM)
	}
	for _, server := range f.Parts[NATS] {
		server.Wait()
	}
	stores, _ := filepath.Glob(filepath.Join(f.Dir, "store", "*")) // The pattern is sound.
	for _, store := range stores {
		bustest.DamageState(f.t, store, damages[fault.Which%len(damages)])
	}
	for _, server := range f.Parts[NATS] {
		server.Start()
	}
	return f.awaitStore
}

// awaitStore waits until the state is sound and has every gateway on record. Drains
// cannot wait for one that the state has lost, so none is harmed until then.
func (f *Fleet) awaitStore() {
	f.t.Helper()
	f.await(func() error {
		state, err := f.Client.State(f.t.Context())
		if err == nil && len(state.Gateways) < len(f.Parts[Gateway]) {
			err = fmt.Errorf("the state has %d gateways", len(state.Gateways))
		}
		return err
	})
}

// countRecoveries reads in the planners' logs how often one has recovered the state.
func (f *Fleet) countRecoveries(figures *Figures) {
	f.t.Helper()
	logs, _ := filepath.Glob(filepath.Join(f.Dir, "*.stderr")) // The pattern is sound.
	for _, log := range logs {
		figures.Recoveries += strings.Count(f.Read(filepath.Base(log)), "recovering from what the hosts run")
	}
	if figures.Harms[Wipe] > 0 && figures.Recoveries == 0 {
		f.t.Error("the state was wiped, and no planner said so")
	}
}
