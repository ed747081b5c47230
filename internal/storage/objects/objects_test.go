package objects

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
)

var large = strings.Repeat("0123456789", chunkSize/4)

func want(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("got error %v, want %v", err, target)
	}
}

func start(t *testing.T) (*Bucket, *bustest.Server) {
	server := bustest.Start(t)
	b, err := Open(t.Context(), server.Connect().JetStream, bus.ArtifactBucket)
	want(t, err, nil)
	return b, server
}

func put(t *testing.T, b *Bucket, content string) Object {
	t.Helper()
	o, _ := b.Stat(t.Context(), "a")
	o, err := b.Put(t.Context(), o, strings.NewReader(content))
	want(t, err, nil)
	return o
}

func wantMessages(t *testing.T, b *Bucket, n uint64) {
	t.Helper()
	info, err := b.stream.Info(t.Context())
	want(t, err, nil)
	if info.State.Msgs != n {
		t.Errorf("the bucket holds %d messages, want %d", info.State.Msgs, n)
	}
}

func TestStandardClientSharesTheBucket(t *testing.T) {
	b, _ := start(t)
	standard, err := b.js.ObjectStore(t.Context(), b.name)
	want(t, err, nil)
	put(t, b, large)
	if got, err := standard.GetString(t.Context(), "a"); got != large {
		t.Errorf("the standard client read %d bytes: %v", len(got), err)
	}
	_, err = standard.PutString(t.Context(), "b", large)
	want(t, err, nil)
	if _, got, err := b.Read(t.Context(), "b"); string(got) != large {
		t.Errorf("read %d bytes: %v", len(got), err)
	}
	want(t, standard.Delete(t.Context(), "a"), nil)
	_, err = b.Stat(t.Context(), "a")
	want(t, err, ErrNotFound)
	put(t, b, "over the tombstone")
}

func TestStaleRevisionChangesNothing(t *testing.T) {
	b, _ := start(t)
	stale := put(t, b, "first")
	fresh := put(t, b, "second")
	_, err := b.Put(t.Context(), stale, strings.NewReader("late"))
	want(t, err, ErrChanged)
	_, err = b.Touch(t.Context(), stale)
	want(t, err, ErrChanged)
	want(t, b.Delete(t.Context(), stale), ErrChanged)
	want(t, b.Copy(t.Context(), io.Discard, stale), ErrChanged)
	if _, got, err := b.Read(t.Context(), "a"); string(got) != "second" {
		t.Errorf("got %q, %v", got, err)
	}
	wantMessages(t, b, 2)
	want(t, b.Delete(t.Context(), fresh), nil)
	wantMessages(t, b, 0)
}

func TestUnfinishedWritesLeaveNothing(t *testing.T) {
	b, _ := start(t)
	o := put(t, b, "kept")
	_, err := b.Put(t.Context(), o, iotest.TimeoutReader(strings.NewReader(large)))
	want(t, err, iotest.ErrTimeout)
	want(t, b.writeChunk(t.Context(), "abandoned", []byte("x")), nil)
	want(t, b.Tidy(t.Context()), nil)
	wantMessages(t, b, 3) // The writer may still be at it.
	want(t, b.tidy(t.Context(), time.Now()), nil)
	wantMessages(t, b, 2)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestCopyOutlastsARestart(t *testing.T) {
	b, server := start(t)
	var got bytes.Buffer
	want(t, b.Copy(t.Context(), writerFunc(func(p []byte) (int, error) {
		if got.Len() == 0 {
			server.Stop()
			bustest.Eventually(t, "the client to notice", b.js.Conn().IsReconnecting)
			server.Resume()
		}
		return got.Write(p)
	}), put(t, b, large)), nil)
	if got.String() != large {
		t.Errorf("got %d bytes, want %d", got.Len(), len(large))
	}
}

func TestCopyGivesUpOnLostChunks(t *testing.T) {
	b, _ := start(t)
	o := put(t, b, "a")
	b.discard(t.Context(), o.NUID)
	b.patience = time.Second
	want(t, b.Copy(t.Context(), io.Discard, o), ErrDamaged)
}

func TestAWriteWhoseAnswerIsLostIsStoredOnce(t *testing.T) {
	t.Parallel()
	for name, receipt := range map[string]string{"chunk": `"seq":1}`, "record": `"seq":2}`} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			lossy, lost := bustest.Start(t).ConnectLossy(), make(chan struct{})
			b, err := Open(t.Context(), lossy.JetStream, bus.ArtifactBucket)
			want(t, err, nil)
			lossy.Lose(receipt, func() { close(lost) })
			written := put(t, b, "once")
			<-lost
			if o, got, err := b.Read(t.Context(), "a"); string(got) != "once" || o.Revision != written.Revision {
				t.Errorf("got %q at revision %d (%v), and wrote revision %d", got, o.Revision, err, written.Revision)
			}
			wantMessages(t, b, 2)
		})
	}
}
