package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/objects"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/store"
	"github.com/drover-fleet/drover/internal/wire"
	"github.com/drover-fleet/drover/pkg/events"
)

// pingTimeout bounds the wait for a planner that is connected and does not answer.
const pingTimeout = 5 * time.Second

// The refusals of [Backup.Restore].
var (
	ErrRunning  = errors.New("a planner is running; stop the control plane first, and leave NATS, hosts and gateways running")
	ErrOccupied = errors.New("NATS holds a fleet's data already")
)

// Restore puts the backup in the place of whatever NATS holds of a fleet, which
// must be nothing unless replace is true. The next planner adopts what the hosts
// run. A restore that fails can be made again.
func (b *Backup) Restore(ctx context.Context, conn *bus.Conn, replace bool) error {
	if err := makeRoom(ctx, conn, replace); err != nil {
		return err
	}
	last, err := b.restoreEvents(ctx, conn.JetStream)
	if err != nil {
		return err
	}
	if err := conn.Provision(ctx); err != nil {
		return err
	}
	if err := b.restoreKeys(ctx, conn); err != nil {
		return err
	}
	if err := b.restoreObjects(ctx, conn); err != nil {
		return err
	}
	// The state goes last, since it stands for all the rest.
	state, err := b.state.State()
	if err != nil {
		return err
	}
	decision := planning.Step(state, time.Now(), planning.Restore{LastEvent: last})
	return store.Import(ctx, conn, b.state, decision.Changes, decision.Events)
}

func makeRoom(ctx context.Context, conn *bus.Conn, replace bool) error {
	ping, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	switch _, err := bus.Call[wire.Pong](ping, conn.NATS, wire.SubjectPlannerPing, struct{}{}); {
	case err == nil, errors.Is(err, context.DeadlineExceeded):
		return ErrRunning
	case !errors.Is(err, nats.ErrNoResponders):
		return err
	}
	names := []string{bus.StateStream, events.Stream}
	for _, bucket := range keyBuckets {
		names = append(names, "KV_"+bucket)
	}
	for _, bucket := range objectBuckets {
		names = append(names, "OBJ_"+bucket)
	}
	var found []string
	for _, name := range names {
		switch stream, err := conn.JetStream.Stream(ctx, name); {
		case errors.Is(err, jetstream.ErrStreamNotFound):
		case err != nil:
			return fmt.Errorf("stream %s: %w", name, err)
		case stream.CachedInfo().State.Msgs > 0 && !replace:
			return ErrOccupied
		default:
			found = append(found, name)
		}
	}
	for _, name := range found {
		if err := conn.JetStream.DeleteStream(ctx, name); err != nil {
			return fmt.Errorf("deleting stream %s: %w", name, err)
		}
	}
	return nil
}

// restoreEvents makes the event stream and its consumers, and returns its last sequence.
//
// The stream is numbered on from the clock. A reader that remembers its place
// from after the backup then hears some events twice, where it would otherwise
// miss the new ones that took the same numbers.
func (b *Backup) restoreEvents(ctx context.Context, js jetstream.JetStream) (last uint64, err error) {
	last = max(b.Stream.LastSequence, uint64(time.Now().UnixMilli()))
	config := bus.EventStream()
	config.FirstSeq, config.MaxAge, config.MaxBytes = last+1, b.Stream.MaxAge, b.Stream.MaxBytes
	config.Duplicates = min(config.Duplicates, max(config.MaxAge, 0))
	if _, err := js.CreateStream(ctx, config); err != nil {
		return 0, fmt.Errorf("stream %s: %w", config.Name, err)
	}
	handled := make([]uint64, len(b.Consumers))
	err = b.read(eventsEntry, func(r io.Reader) error {
		for lines := json.NewDecoder(r); lines.More(); {
			var m message
			if err := lines.Decode(&m); err != nil {
				return err
			}
			// These were orders to the old stream.
			maps.DeleteFunc(m.Header, func(name string, _ []string) bool {
				return strings.HasPrefix(name, "Nats-") && name != jetstream.MsgIDHeader
			})
			ack, err := js.PublishMsg(ctx, &nats.Msg{Subject: m.Subject, Header: m.Header, Data: m.Data})
			if err != nil {
				return err
			}
			last = max(last, ack.Sequence)
			for n, c := range b.Consumers {
				if m.Sequence <= c.Handled {
					handled[n] = last
				}
			}
		}
		return nil
	})
	for n := 0; n < len(b.Consumers) && err == nil; n++ {
		err = restoreConsumer(ctx, js, b.Consumers[n].Config, handled[n])
	}
	return last, err
}

// restoreConsumer has a consumer go on after the event that it had handled. One
// that was made for new events only, as a webhook's is, goes on from now.
func restoreConsumer(ctx context.Context, js jetstream.JetStream, config jetstream.ConsumerConfig, handled uint64) error {
	config.Replicas = 0
	if config.DeliverPolicy == jetstream.DeliverByStartSequencePolicy && handled > 0 {
		config.OptStartSeq = handled + 1
	}
	_, err := js.CreateConsumer(ctx, events.Stream, config)
	if err == nil && handled > 0 {
		_, err = js.ResetConsumerToSequence(ctx, events.Stream, config.Durable, handled+1)
	}
	if err != nil && !errors.Is(err, jetstream.ErrConsumerInvalidReset) {
		return fmt.Errorf("consumer %s: %w", config.Durable, err)
	}
	return nil
}

func (b *Backup) restoreKeys(ctx context.Context, conn *bus.Conn) error {
	for _, name := range keyBuckets {
		bucket, err := conn.JetStream.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: name})
		if err != nil {
			return fmt.Errorf("bucket %s: %w", name, err)
		}
		for key, value := range b.Keys[name] {
			if _, err := bucket.PutString(ctx, key, value); err != nil {
				return fmt.Errorf("%s in bucket %s: %w", key, name, err)
			}
		}
	}
	return nil
}

func (b *Backup) restoreObjects(ctx context.Context, conn *bus.Conn) error {
	for _, o := range b.Objects {
		bucket, err := objects.Open(ctx, conn.JetStream, o.Bucket)
		if err != nil {
			return err
		}
		if err := b.read(o.entry(), func(content io.Reader) error {
			_, err := bucket.Put(ctx, objects.Object{ObjectInfo: jetstream.ObjectInfo{ObjectMeta: jetstream.ObjectMeta{Name: o.Name, Metadata: o.Metadata}}}, content)
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}
