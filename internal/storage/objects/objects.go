// Package objects reads and writes NATS object stores that have several writers
// and many readers.
//
// It keeps to the standard layout, so `nats object` works on the same buckets:
// an object is a run of chunks on a subject of their own, and one record that
// names them. The standard client will not do here. Its writes are
// unconditional, so two at once leak chunks or pull them from under a reader;
// and each of its reads takes a consumer, of which a stream allows 1,000.
package objects

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/internal/bus"
)

// The failures that callers tell apart.
var (
	ErrNotFound = errors.New("no such object")
	ErrChanged  = errors.New("someone else changed the object")
	ErrDamaged  = errors.New("the stored object is damaged")
)

// A Bucket is an object store.
type Bucket struct {
	name   string
	js     jetstream.JetStream
	stream jetstream.Stream
	// leader reads records. The newer API asks any replica, which may lag.
	leader nats.JetStreamManager
	// patience is how long one chunk may take.
	patience time.Duration
}

// An Object describes what is stored under a name, at one revision.
type Object struct {
	jetstream.ObjectInfo
	// Revision is what a write expects to find. It is 0 for a name never used.
	Revision uint64 `json:"-"`
}

// Open returns a bucket that exists already.
func Open(ctx context.Context, js jetstream.JetStream, name string) (*Bucket, error) {
	stream, err := js.Stream(ctx, "OBJ_"+name)
	if err != nil {
		return nil, fmt.Errorf("bucket %s: %w", name, err)
	}
	leader, err := js.Conn().JetStream()
	if err != nil {
		return nil, err
	}
	return &Bucket{name: name, js: js, stream: stream, leader: leader, patience: 30 * time.Second}, nil
}

// Stat describes an object. With [ErrNotFound] or [ErrDamaged] it still returns
// the Object that [Bucket.Put] needs to write under that name.
func (b *Bucket) Stat(ctx context.Context, name string) (Object, error) {
	o, err := b.record(ctx, b.recordSubject(name))
	o.Name = name
	return o, err
}

func (b *Bucket) record(ctx context.Context, subject string) (Object, error) {
	msg, err := b.last(ctx, subject)
	if errors.Is(err, nats.ErrMsgNotFound) {
		return Object{}, ErrNotFound
	}
	if err != nil {
		return Object{}, err
	}
	o := Object{Revision: msg.Sequence}
	if err := json.Unmarshal(msg.Data, &o); err != nil {
		return Object{Revision: msg.Sequence}, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if o.Deleted {
		return Object{Revision: msg.Sequence}, ErrNotFound
	}
	o.ModTime = msg.Time
	return o, nil
}

// last returns a subject's last message, as the leader has it.
func (b *Bucket) last(ctx context.Context, subject string) (*nats.RawStreamMsg, error) {
	ctx, cancel := context.WithTimeout(ctx, b.js.Options().DefaultTimeout)
	defer cancel()
	return bus.Retry(ctx, b.js.Conn(), func(ctx context.Context) (*nats.RawStreamMsg, error) {
		return b.leader.GetLastMsg("OBJ_"+b.name, subject, nats.Context(ctx))
	})
}

// List describes every object, in no order.
func (b *Bucket) List(ctx context.Context) ([]Object, error) {
	subjects, err := b.subjects(ctx, "$O."+b.name+".M.>")
	if err != nil {
		return nil, err
	}
	var all []Object
	for subject := range subjects {
		switch o, err := b.record(ctx, subject); {
		case err == nil:
			all = append(all, o)
		case !errors.Is(err, ErrNotFound) && !errors.Is(err, ErrDamaged):
			return nil, err
		}
	}
	return all, nil
}

func (b *Bucket) subjects(ctx context.Context, filter string) (map[string]uint64, error) {
	info, err := b.stream.Info(ctx, jetstream.WithSubjectFilter(filter))
	if err != nil {
		return nil, err
	}
	return info.State.Subjects, nil
}

func (b *Bucket) recordSubject(name string) string {
	return "$O." + b.name + ".M." + base64.URLEncoding.EncodeToString([]byte(name))
}

func (b *Bucket) chunkSubject(id string) string { return "$O." + b.name + ".C." + id }
