package artifact

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/storage/objects"
)

// maxVetted bounds what a [Relay] remembers.
const maxVetted = 4096

var gzipMagic = []byte{0x1f, 0x8b}

// RelaySubject is where a host sends a [PieceRequest].
func RelaySubject(host string) string { return bus.HostSubject(host, "artifact") }

// A PieceRequest asks for the part of an artifact that follows a position.
type PieceRequest struct {
	SHA256 string `json:"sha256"`
	After  uint64 `json:"after"`
}

// A Piece is part of an artifact.
type Piece struct {
	Missing bool `json:"missing,omitempty"`
	// Size is that of the whole artifact.
	Size     int64  `json:"size"`
	Data     []byte `json:"data"`
	Position uint64 `json:"position"`
}

// A Relay reads the store for hosts, which cannot. It gives out an archive to
// whoever knows its digest, and never a manifest, which shares the store.
type Relay struct {
	JetStream jetstream.JetStream

	mu sync.Mutex
	// vetted holds the digests whose first piece began as an archive does.
	vetted map[string]bool
}

// Read answers a request.
func (r *Relay) Read(ctx context.Context, request PieceRequest) (Piece, error) {
	bucket, o, err := find(ctx, r.JetStream, request.SHA256)
	if err == nil {
		err = r.vet(ctx, bucket, o)
	}
	if errors.Is(err, ErrMissing) {
		return Piece{Missing: true}, nil
	}
	if err != nil {
		return Piece{}, err
	}
	chunk, err := bucket.NextChunk(ctx, o, request.After)
	if err != nil {
		return Piece{}, err
	}
	return Piece{Size: int64(o.Size), Data: chunk.Data, Position: chunk.Sequence}, nil
}

func (r *Relay) vet(ctx context.Context, bucket *objects.Bucket, o objects.Object) error {
	r.mu.Lock()
	known := r.vetted[o.Name]
	r.mu.Unlock()
	if known {
		return nil
	}
	first, err := bucket.NextChunk(ctx, o, 0)
	if err != nil {
		return err
	}
	if !bytes.HasPrefix(first.Data, gzipMagic) {
		return ErrMissing
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.vetted == nil || len(r.vetted) == maxVetted {
		r.vetted = map[string]bool{}
	}
	r.vetted[o.Name] = true
	return nil
}

func readRelayed(ctx context.Context, nc *nats.Conn, digest string, open destination) error {
	piece, err := nextPiece(ctx, nc, PieceRequest{SHA256: digest})
	if err != nil {
		return err
	}
	w, err := open(piece.Size)
	if err != nil {
		return err
	}
	for left := piece.Size; ; {
		if _, err := w.Write(piece.Data); err != nil {
			return err
		}
		if left -= int64(len(piece.Data)); left <= 0 {
			return nil
		}
		if piece, err = nextPiece(ctx, nc, PieceRequest{SHA256: digest, After: piece.Position}); err != nil {
			return err
		}
	}
}

// nextPiece outlasts a short outage.
func nextPiece(ctx context.Context, nc *nats.Conn, request PieceRequest) (Piece, error) {
	for deadline := time.Now().Add(stallTimeout); ; {
		attempt, cancel := context.WithTimeout(ctx, stallTimeout/2)
		piece, err := bus.Retry(attempt, nc, func(ctx context.Context) (Piece, error) {
			return bus.Call[Piece](ctx, nc, RelaySubject(bus.ConfinedTo(nc)), request)
		})
		cancel()
		switch {
		case piece.Missing:
			return piece, ErrMissing
		case err == nil, errors.Is(err, nats.ErrConnectionClosed):
			return piece, err
		case time.Now().After(deadline):
			return piece, fmt.Errorf("no data from the access service for %s: %w", stallTimeout, err)
		}
		select {
		case <-ctx.Done():
			return piece, ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}
