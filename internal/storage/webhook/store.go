package webhook

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/internal/disk/format"
	"github.com/drover-fleet/drover/internal/text/names"
	"github.com/drover-fleet/drover/pkg/events"
)

// Bucket holds each webhook under hook.NAME, and its last failure under failure.ID.
const Bucket = "DROVER_WEBHOOKS"

const hookPrefix = "hook."

// Timeout is how long a receiver has to answer.
const Timeout = 15 * time.Second

// The refusals of a [Store].
var (
	ErrExists   = errors.New("there is a webhook of that name already")
	ErrNotFound = errors.New("there is no webhook of that name; `drover webhook list` lists them")
)

// A Store holds a fleet's webhooks.
type Store struct {
	js     jetstream.JetStream
	bucket jetstream.KeyValue
}

// Open returns the store, or [jetstream.ErrBucketNotFound] if none has been made.
func Open(ctx context.Context, js jetstream.JetStream) (Store, error) {
	bucket, err := js.KeyValue(ctx, Bucket)
	return Store{js, bucket}, err
}

// Make returns the store, which it makes if need be.
func Make(ctx context.Context, js jetstream.JetStream) (Store, error) {
	store, err := Open(ctx, js)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		store.bucket, err = js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: Bucket})
	}
	return store, err
}

// Add stores a webhook whose spec has been checked. It is owed every event from
// now on, whether or not anything is running to deliver them.
func (s Store) Add(ctx context.Context, spec Spec) (Hook, error) {
	hook := Hook{Spec: spec, ID: rand.Text()[:8], Secret: newSecret(), CreatedAt: time.Now().UTC()}
	value, err := json.Marshal(storedHook{hookFormat, hook})
	if err != nil {
		return Hook{}, err
	}
	if _, err := s.Consumer(ctx, hook); err != nil {
		return Hook{}, err
	}
	if _, err = s.bucket.Create(ctx, hookPrefix+hook.Name, value); errors.Is(err, jetstream.ErrKeyExists) {
		return Hook{}, errors.Join(ErrExists, s.Forget(ctx, hook))
	}
	return hook, err
}

// Remove deletes a webhook, and what it has yet to be sent.
func (s Store) Remove(ctx context.Context, name string) error {
	if !names.Valid(name) {
		return ErrNotFound
	}
	entry, err := s.bucket.Get(ctx, hookPrefix+name)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return ErrNotFound
	} else if err != nil {
		return err
	}
	if err := s.bucket.Delete(ctx, entry.Key(), jetstream.LastRevision(entry.Revision())); err != nil {
		return err
	}
	if hook, err := decode(entry); err == nil {
		return s.Forget(ctx, hook)
	}
	return nil
}

// Forget deletes what is kept beside a webhook that is gone.
func (s Store) Forget(ctx context.Context, hook Hook) error {
	if err := s.js.DeleteConsumer(ctx, events.Stream, hook.durable()); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return err
	}
	return s.bucket.Purge(ctx, hook.failureKey())
}

func (h Hook) durable() string { return "webhook-" + h.Name + "-" + h.ID }

// Consumer returns a webhook's place in the stream. If that is lost, it begins
// again with the next event.
func (s Store) Consumer(ctx context.Context, hook Hook) (jetstream.Consumer, error) {
	return s.js.CreateOrUpdateConsumer(ctx, events.Stream, jetstream.ConsumerConfig{
		Durable:        hook.durable(),
		FilterSubjects: hook.Subjects(),
		DeliverPolicy:  jetstream.DeliverNewPolicy,
		// One event in flight keeps the order, however many services deliver.
		MaxAckPending: 1,
		AckWait:       2 * Timeout,
	})
}

// Hooks returns the webhooks in name order.
func (s Store) Hooks(ctx context.Context) (hooks []Hook, err error) {
	err = s.Watch(ctx, func(all []Hook) error {
		hooks = all
		return errSeen
	})
	if errors.Is(err, errSeen) {
		err = nil
	}
	return hooks, err
}

var errSeen = errors.New("seen")

// Watch calls see with all the webhooks in name order, now and after each change,
// until that fails or ctx ends.
func (s Store) Watch(ctx context.Context, see func([]Hook) error) error {
	watcher, err := s.bucket.Watch(ctx, hookPrefix+"*")
	if err != nil {
		return err
	}
	defer watcher.Stop() //nolint:errcheck // A watcher that NATS is not told of expires by itself.
	var hooks []Hook
	complete := false
	for entry := range watcher.Updates() {
		if entry == nil {
			complete = true
		} else {
			hooks = slices.DeleteFunc(hooks, func(h Hook) bool { return hookPrefix+h.Name == entry.Key() })
			// The mark that a deletion leaves does not decode.
			switch hook, err := decode(entry); {
			case err == nil:
				hooks = append(hooks, hook)
			case errors.Is(err, format.ErrNewer):
				return err
			}
		}
		if !complete {
			continue
		}
		if err := see(slices.SortedFunc(slices.Values(hooks), func(a, b Hook) int { return strings.Compare(a.Name, b.Name) })); err != nil {
			return err
		}
	}
	return fmt.Errorf("watching the webhooks: %w", cmp.Or(context.Cause(ctx), errors.New("NATS ended the watch")))
}

const hookFormat = 1

// A storedHook has its version under a longer name, since a hook has a format of its own.
type storedHook struct {
	Version int `json:"record_format"`
	Hook
}

func decode(entry jetstream.KeyValueEntry) (hook Hook, err error) {
	if err := format.Decode(entry.Value(), "record_format", hookFormat, &hook); err != nil {
		return Hook{}, fmt.Errorf("the record of %s: %w", entry.Key(), err)
	}
	return hook, nil
}
