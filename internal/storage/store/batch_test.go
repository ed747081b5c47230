package store_test

import (
	"errors"
	"testing"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/storage/store"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
)

// receipt is part of the answer to a commit, and of no other.
const receipt = `"stream":"` + bus.StateStream + `","seq":`

func TestACommitWhoseAnswerIsLostIsStoredOnce(t *testing.T) {
	t.Parallel()
	// The first fits a head, and the second takes a batch.
	for _, n := range []int{2, 200} {
		server := bustest.Start(t)
		lossy, lost := server.ConnectLossy(), make(chan struct{})
		w := open(t, lossy.Conn)
		lossy.Lose(receipt, func() { close(lost) })
		commit(t, w, decision(1, n))
		<-lost
		commit(t, w, decision(2, n))
		wantStamp(t, server.Connect(), n, 2)
	}
}

func TestALostAnswerHidesNoTakeover(t *testing.T) {
	t.Parallel()
	server := bustest.Start(t)
	lossy, conn := server.ConnectLossy(), server.Connect()
	stale := open(t, lossy.Conn)
	lossy.Lose(receipt, func() {
		fresh, _, err := store.Open(t.Context(), conn)
		if err == nil {
			err = fresh.Commit(t.Context(), decision(2, 2), nil)
		}
		if err != nil {
			t.Error(err)
		}
	})
	if err := stale.Commit(t.Context(), decision(1, 2), nil); !errors.Is(err, store.ErrFenced) {
		t.Errorf("Commit = %v", err)
	}
	wantStamp(t, conn, 2, 2)
}

func TestAReaderOfAClusterOutlastsItsServer(t *testing.T) {
	t.Parallel()
	server := bustest.Start(t)
	commit(t, open(t, server.Connect()), decision(1, 2))
	lossy := server.ConnectLossy()
	lossy.Lose(`"ack_policy"`, func() { go lossy.NATS.ForceReconnect() }) //nolint:errcheck // It fails only once closed.
	wantStamp(t, lossy.Conn, 2, 1)
	if lossy.NATS.Stats().Reconnects == 0 {
		t.Error("the connection was not lost")
	}
}
