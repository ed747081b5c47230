package bus

import (
	"cmp"
	"context"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Replicas is how many copies a cluster keeps of each stream and bucket. Durable
// consumers follow their stream.
const Replicas = 3

// errCodeStandalone is how a server that is not in a cluster refuses replicas.
const errCodeStandalone jetstream.ErrorCode = 10074

// Clustered reports whether the connection is to one of several servers.
func Clustered(nc *nats.Conn) bool { return nc.ConnectedClusterName() != "" || len(nc.Servers()) > 1 }

// clusterJetStream is JetStream as Drover uses it on a cluster: what it makes is replicated,
// and the requests that begin each piece of work wait out an election.
type clusterJetStream struct{ jetstream.JetStream }

// Stream also refuses the answer of a replica that has no leader, which may be behind.
func (s clusterJetStream) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	return Retry(ctx, s.Conn(), func(ctx context.Context) (jetstream.Stream, error) {
		stream, err := s.JetStream.Stream(ctx, name)
		if err == nil && stream.CachedInfo().Cluster != nil && stream.CachedInfo().Cluster.Leader == "" {
			return nil, ErrUnsettled
		}
		return stream, err
	})
}

func (s clusterJetStream) KeyValue(ctx context.Context, name string) (jetstream.KeyValue, error) {
	return Retry(ctx, s.Conn(), func(ctx context.Context) (jetstream.KeyValue, error) {
		bucket, err := s.JetStream.KeyValue(ctx, name)
		return retryingBucket{bucket, s.Conn()}, err
	})
}

// A retryingBucket repeats a read that gets no answer. NATS may send a read to any
// replica, even one that hangs.
type retryingBucket struct {
	jetstream.KeyValue
	nc *nats.Conn
}

func (b retryingBucket) Get(ctx context.Context, key string) (jetstream.KeyValueEntry, error) {
	return Retry(ctx, b.nc, func(ctx context.Context) (jetstream.KeyValueEntry, error) { return b.KeyValue.Get(ctx, key) })
}

func (s clusterJetStream) ObjectStore(ctx context.Context, name string) (jetstream.ObjectStore, error) {
	return Retry(ctx, s.Conn(), func(ctx context.Context) (jetstream.ObjectStore, error) { return s.JetStream.ObjectStore(ctx, name) })
}

// PublishMsg repeats only a message with an id, by which the stream stores it once.
func (s clusterJetStream) PublishMsg(ctx context.Context, msg *nats.Msg, options ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	publish := func(ctx context.Context) (*jetstream.PubAck, error) {
		return s.JetStream.PublishMsg(ctx, msg, options...)
	}
	if msg.Header.Get(jetstream.MsgIDHeader) == "" {
		return publish(ctx)
	}
	return Retry(ctx, s.Conn(), publish)
}

func (s clusterJetStream) CreateConsumer(ctx context.Context, stream string, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	return Retry(ctx, s.Conn(), func(ctx context.Context) (jetstream.Consumer, error) {
		return s.JetStream.CreateConsumer(ctx, stream, config)
	})
}

func (s clusterJetStream) CreateOrUpdateConsumer(ctx context.Context, stream string, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	return Retry(ctx, s.Conn(), func(ctx context.Context) (jetstream.Consumer, error) {
		return s.JetStream.CreateOrUpdateConsumer(ctx, stream, config)
	})
}

func (s clusterJetStream) CreateStream(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	return replicate(ctx, s.Conn(), &config, &config.Replicas, s.JetStream.CreateStream)
}

func (s clusterJetStream) CreateKeyValue(ctx context.Context, config jetstream.KeyValueConfig) (jetstream.KeyValue, error) {
	bucket, err := replicate(ctx, s.Conn(), &config, &config.Replicas, s.JetStream.CreateKeyValue)
	return retryingBucket{bucket, s.Conn()}, err
}

func (s clusterJetStream) CreateObjectStore(ctx context.Context, config jetstream.ObjectStoreConfig) (jetstream.ObjectStore, error) {
	return replicate(ctx, s.Conn(), &config, &config.Replicas, s.JetStream.CreateObjectStore)
}

// replicate creates storage with [Replicas] if the server can give them, and the
// config, of which replicas is a field, names no number.
func replicate[Config, Made any](
	ctx context.Context, nc *nats.Conn, config *Config, replicas *int, create func(context.Context, Config) (Made, error),
) (Made, error) {
	chosen := *replicas
	return Retry(ctx, nc, func(ctx context.Context) (Made, error) {
		// The server is asked even if it seems to be alone: the connection may be
		// between two servers, and a stream keeps the replicas that it was made with.
		*replicas = cmp.Or(chosen, Replicas)
		made, err := create(ctx, *config)
		if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == errCodeStandalone {
			*replicas = 1
			return create(ctx, *config)
		}
		return made, err
	})
}
