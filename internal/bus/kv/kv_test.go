package kv_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/internal/bus/kv"
	"github.com/drover-fleet/drover/internal/disk/format"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
)

type pet struct {
	Legs int `json:"legs"`
}

var pets = kv.Schema[pet]{
	Bucket: "PETS", Prefix: "pet.", Format: 3, FormatField: "v", ErrExists: errors.New("taken"), ErrNotFound: errors.New("no such pet"),
}

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func makeStore(t *testing.T) kv.Store[pet] {
	js := bustest.Start(t).Connect().JetStream
	_, err := pets.Open(t.Context(), js)
	wantErr(t, err, jetstream.ErrBucketNotFound)
	store, err := pets.Make(t.Context(), js)
	wantErr(t, err, nil)
	return store
}

func TestRecordsComeAndGo(t *testing.T) {
	t.Parallel()
	ctx, store := t.Context(), makeStore(t)
	wantErr(t, store.Create(ctx, "rex", pet{3}), nil)
	wantErr(t, store.Create(ctx, "rex", pet{5}), pets.ErrExists)
	wantErr(t, store.Put(ctx, "rex", pet{4}), nil)
	wantErr(t, store.Create(ctx, "polly.2", pet{2}), nil)
	_, err := store.Bucket.Put(ctx, "other", []byte("not a pet"))
	wantErr(t, err, nil)
	if stored, err := store.Bucket.Get(ctx, "pet.rex"); err != nil || string(stored.Value()) != `{"legs":4,"v":3}` {
		t.Errorf("it is stored as %v, %v", stored, err)
	}
	if all, err := store.List(ctx); err != nil || !slices.Equal(all, []pet{{2}, {4}}) {
		t.Errorf("the list is %v, %v", all, err)
	}

	if removed, err := store.Delete(ctx, "rex"); err != nil || removed.Record != (pet{4}) {
		t.Errorf("it removed %v, %v", removed, err)
	}
	for _, name := range []string{"rex", "", "*", ">", "a b", "a..b"} {
		_, err = store.Get(ctx, name)
		wantErr(t, err, pets.ErrNotFound)
		_, err = store.Delete(ctx, name)
		wantErr(t, err, pets.ErrNotFound)
	}
	wantErr(t, store.Create(ctx, "rex", pet{4}), nil)
}

func TestARecordThatCannotBeReadCanStillBeDeleted(t *testing.T) {
	t.Parallel()
	ctx, store := t.Context(), makeStore(t)
	_, err := store.Bucket.Put(ctx, "pet.rex", []byte(`{"v": 4, "legs": "four"}`))
	wantErr(t, err, nil)
	_, err = store.Get(ctx, "rex")
	wantErr(t, err, format.ErrNewer)
	_, err = store.List(ctx)
	wantErr(t, err, format.ErrNewer)

	emptied := errors.New("emptied")
	wantErr(t, store.Watch(ctx, func(entries []kv.Entry[pet]) error {
		if len(entries) == 0 {
			return emptied
		}
		removed, err := store.Delete(ctx, "rex")
		wantErr(t, removed.Err, format.ErrNewer)
		return err
	}), emptied)
}
