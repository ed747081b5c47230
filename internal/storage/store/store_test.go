package store_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/disk/format"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/storage/store"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/events"
)

func open(t *testing.T, conn *bus.Conn) *store.Writer {
	t.Helper()
	w, _, err := store.Open(t.Context(), conn)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func commit(t *testing.T, w *store.Writer, changes []fleet.Change, news ...events.Event) {
	t.Helper()
	if err := w.Commit(t.Context(), changes, news); err != nil {
		t.Fatal(err)
	}
}

// decision stamps a number on Meta and on each of n hosts, which are large
// enough that a thousand take several parts of a journal.
func decision(stamp int64, n int) []fleet.Change {
	changes := []fleet.Change{{Record: &fleet.Meta{Serial: stamp}}}
	for i := range n {
		info := protocol.HostInfo{Version: strconv.FormatInt(stamp, 10), Address: strings.Repeat("x", 400)}
		changes = append(changes, fleet.Change{Record: &fleet.Host{Name: "h" + strconv.Itoa(i), Info: info}})
	}
	return changes
}

// whole loads the state, and returns its stamp if it is one decision of n hosts.
func whole(ctx context.Context, conn *bus.Conn, n int) (int64, error) {
	state, err := store.Load(ctx, conn)
	if err != nil {
		return 0, err
	}
	stamped := 0
	for _, host := range state.Hosts {
		if host.Info.Version == strconv.FormatInt(state.Meta.Serial, 10) {
			stamped++
		}
	}
	if stamped != n || len(state.Hosts) != n {
		return 0, fmt.Errorf("decision %d shows on %d of %d hosts, want all %d", state.Meta.Serial, stamped, len(state.Hosts), n)
	}
	return state.Meta.Serial, nil
}

func wantStamp(t *testing.T, conn *bus.Conn, n int, want int64) {
	t.Helper()
	if got, err := whole(t.Context(), conn, n); err != nil || got != want {
		t.Fatalf("the state is decision %d (%v), want %d", got, err, want)
	}
}

func TestCommitsOutlastARestart(t *testing.T) {
	t.Parallel()
	server := bustest.Start(t)
	conn := server.Connect()
	wantStamp(t, conn, 0, 0)
	w := open(t, conn)
	// With Meta, these fall on both sides of what one batch holds.
	for _, n := range []int{1, 998, 999} {
		commit(t, w, decision(int64(n), n))
		wantStamp(t, conn, n, int64(n))
	}
	server.Stop()
	server.Resume()
	wantStamp(t, server.Connect(), 999, 999)
}

func TestDeletedRecordsAreGone(t *testing.T) {
	t.Parallel()
	for _, n := range []int{3, 1100} {
		conn := bustest.Start(t).Connect()
		w := open(t, conn)
		commit(t, w, decision(1, n))
		changes := decision(2, n)
		for i := 2; i <= n; i++ {
			changes[i].Deleted = true
		}
		commit(t, w, changes)
		wantStamp(t, conn, 1, 2)
		commit(t, open(t, conn), decision(3, 2))
		wantStamp(t, conn, 2, 3)
	}
}

// Commits of every size follow each other, and so do writers.
func TestTheStateIsWhatWasCommitted(t *testing.T) {
	t.Parallel()
	conn := bustest.Start(t).Connect()
	random, w, want := rand.New(rand.NewPCG(1, 2)), open(t, conn), map[string]string{}
	for stamp := range int64(32) {
		size := 1 + random.IntN(40)
		if stamp%15 == 10 {
			size = 1100
		}
		changes := decision(stamp, size)[1+random.IntN(min(size, 20)):]
		for n := range changes {
			host := changes[n].Record.(*fleet.Host)
			if want[host.Name] = host.Info.Version; n >= 40 && stamp > 10 || random.IntN(4) == 0 {
				changes[n].Deleted = true
				delete(want, host.Name)
			}
		}
		commit(t, w, changes)
		next, state, err := store.Open(t.Context(), conn)
		if err != nil {
			t.Fatal(err)
		}
		if !maps.EqualFunc(state.Hosts, want, func(h *fleet.Host, version string) bool { return h.Info.Version == version }) {
			t.Fatalf("after commit %d, the %d hosts are not the %d that were written", stamp, len(state.Hosts), len(want))
		}
		if random.IntN(3) == 0 {
			w = next
		}
	}
}

func TestAStaleWriterIsFenced(t *testing.T) {
	t.Parallel()
	server := bustest.Start(t)
	conn := server.Connect()
	for round, n := range []int{0, 5, 200, 1100} {
		stale, fresh := open(t, server.Connect()), open(t, conn)
		commit(t, fresh, decision(int64(round+1), 2))
		if err := stale.Check(t.Context()); !errors.Is(err, store.ErrFenced) {
			t.Errorf("Check = %v", err)
		}
		if err := stale.Commit(t.Context(), decision(99, n), nil); !errors.Is(err, store.ErrFenced) {
			t.Errorf("a stale commit of %d hosts = %v", n, err)
		}
		if err := fresh.Check(t.Context()); err != nil {
			t.Errorf("the stale writer got in the way: %v", err)
		}
		wantStamp(t, conn, 2, int64(round+1))
	}
}

// A doomed connection dies in the middle of a batch, after some whole ones.
type doomed struct {
	net.Conn
	batches int
}

func (d *doomed) Dial(network, address string) (_ net.Conn, err error) {
	d.Conn, err = net.Dial(network, address)
	return d, err
}

func (d *doomed) Write(p []byte) (int, error) {
	if before, _, closing := bytes.Cut(p, []byte(bus.StatePrefix+"head")); closing {
		if d.batches--; d.batches < 0 {
			n, err := d.Conn.Write(before)
			return n, errors.Join(net.ErrClosed, err, d.Close())
		}
	}
	return d.Conn.Write(p)
}

func TestACrashLeavesAllOfALargeCommitOrNone(t *testing.T) {
	t.Parallel()
	const n = 1100
	server := bustest.Start(t)
	conn := server.Connect()
	commit(t, open(t, conn), decision(0, n))
	// The head carries this, and must until the journal is real.
	commit(t, open(t, conn), []fleet.Change{{Record: &fleet.Gateway{Name: "carried"}}})
	var stamp int64
	var lost, kept int
	for batches := 0; ; batches++ {
		dying, err := bus.Connect(server.URL, "doomed", nats.SetCustomDialer(&doomed{batches: batches}), nats.NoReconnect())
		if err != nil {
			t.Fatal(err)
		}
		attempt := int64(batches + 1)
		err = open(t, dying).Commit(t.Context(), decision(attempt, n), nil)
		dying.Close()
		if err == nil {
			wantStamp(t, conn, n, attempt)
			break
		}
		switch got, err := whole(t.Context(), conn, n); {
		case err == nil && got == attempt:
			stamp, kept = got, kept+1
		case err == nil && got == stamp && kept == 0:
			lost++
		default:
			t.Fatalf("a crash after %d batches left decision %d (%v)", batches, got, err)
		}
		// The next writer settles the journal, and readers see no difference.
		open(t, conn)
		wantStamp(t, conn, n, stamp)
		if state, err := store.Load(t.Context(), conn); err != nil || state.Gateways["carried"] == nil {
			t.Fatalf("a crash after %d batches lost an earlier commit (%v)", batches, err)
		}
	}
	if lost < 2 || kept < 2 {
		t.Errorf("%d crashes came before the journal was real and %d after, want several of each", lost, kept)
	}
}

func TestReadersNeverSeeHalfADecision(t *testing.T) {
	t.Parallel()
	for n, commits := range map[int]int64{20: 50, 100: 50, 1000: 4} {
		server := bustest.Start(t)
		w := open(t, server.Connect())
		commit(t, w, decision(0, n))
		group, ctx := errgroup.WithContext(t.Context())
		for range 3 {
			conn := server.Connect()
			group.Go(func() (err error) {
				for stamp := int64(0); stamp < commits && err == nil; {
					stamp, err = whole(ctx, conn, n)
				}
				return err
			})
		}
		for stamp := range commits {
			commit(t, w, decision(stamp+1, n))
		}
		if err := group.Wait(); err != nil {
			t.Error(err)
		}
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	conn := bustest.Start(t).Connect()
	for _, record := range [][2]string{{"meta", `["another shape"]`}, {"head", fmt.Sprintf(`{"format":%d}`, store.Format+1)}} {
		if _, err := conn.JetStream.Publish(t.Context(), bus.StatePrefix+record[0], []byte(record[1])); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := store.Load(t.Context(), conn); !errors.Is(err, format.ErrNewer) {
		t.Errorf("Load = %v", err)
	}
	if _, _, err := store.Open(t.Context(), conn); !errors.Is(err, format.ErrNewer) {
		t.Errorf("Open = %v", err)
	}
}
