package token

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/internal/disk/format"
	"github.com/drover-fleet/drover/internal/text/names"
)

// Bucket holds each token's record under its name.
const Bucket = "DROVER_TOKENS"

// A secret is the prefix, which scanners of leaks can look for, the token's
// name, an underscore and random text.
const prefix = "drover_"

// The failures that callers tell apart.
var (
	ErrInvalid  = errors.New("the token is not one of this fleet's, or has been revoked")
	ErrExists   = errors.New("there is a token of that name already")
	ErrNotFound = errors.New("there is no such token; `drover token list` lists them")
)

// A Store is a fleet's tokens.
type Store struct{ JetStream jetstream.JetStream }

const recordFormat = 1

type record struct {
	Format int `json:"format"`
	Token
	SHA256 []byte `json:"sha256"`
}

func hash(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// Create makes a token.
func (s Store) Create(ctx context.Context, grant Grant) (Issued, error) {
	if err := grant.Check(); err != nil {
		return Issued{}, err
	}
	bucket, err := s.JetStream.KeyValue(ctx, Bucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		bucket, err = s.JetStream.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: Bucket})
	}
	if err != nil {
		return Issued{}, err
	}
	issued := Issued{Token{grant, time.Now().UTC()}, prefix + grant.Name + "_" + rand.Text()}
	value, err := json.Marshal(record{recordFormat, issued.Token, hash(issued.Secret)})
	if err == nil {
		_, err = bucket.Create(ctx, grant.Name, value)
	}
	if errors.Is(err, jetstream.ErrKeyExists) {
		err = fmt.Errorf("%s: %w", grant.Name, ErrExists)
	}
	return issued, err
}

// Verify returns the token that has this secret, or [ErrInvalid].
func (s Store) Verify(ctx context.Context, secret string) (Token, error) {
	rest := strings.TrimPrefix(secret, prefix)
	found, err := s.get(ctx, rest[:max(0, strings.LastIndexByte(rest, '_'))])
	if errors.Is(err, ErrNotFound) || err == nil && subtle.ConstantTimeCompare(found.SHA256, hash(secret)) == 0 {
		return Token{}, ErrInvalid
	}
	return found.Token, err
}

// Revoke ends a token for good, and frees its name.
func (s Store) Revoke(ctx context.Context, name string) error {
	if _, err := s.get(ctx, name); err != nil {
		return fmt.Errorf("%.80q: %w", name, err)
	}
	bucket, err := s.JetStream.KeyValue(ctx, Bucket)
	if err != nil {
		return err
	}
	return bucket.Delete(ctx, name)
}

// List returns the tokens in name order.
func (s Store) List(ctx context.Context) ([]Token, error) {
	tokens := []Token{}
	bucket, err := s.JetStream.KeyValue(ctx, Bucket)
	var keys []string
	if err == nil {
		keys, err = bucket.Keys(ctx)
	}
	if err != nil && !errors.Is(err, jetstream.ErrBucketNotFound) && !errors.Is(err, jetstream.ErrNoKeysFound) {
		return nil, err
	}
	for _, name := range keys {
		switch found, err := s.get(ctx, name); {
		case err == nil:
			tokens = append(tokens, found.Token)
		case !errors.Is(err, ErrNotFound):
			return nil, err
		}
	}
	slices.SortFunc(tokens, func(a, b Token) int { return cmp.Compare(a.Name, b.Name) })
	return tokens, nil
}

func (s Store) get(ctx context.Context, name string) (found record, err error) {
	if !names.Valid(name) {
		return found, ErrNotFound
	}
	bucket, err := s.JetStream.KeyValue(ctx, Bucket)
	var entry jetstream.KeyValueEntry
	if err == nil {
		entry, err = bucket.Get(ctx, name)
	}
	switch {
	case errors.Is(err, jetstream.ErrBucketNotFound), errors.Is(err, jetstream.ErrKeyNotFound):
		return found, ErrNotFound
	case err != nil:
		return found, fmt.Errorf("reading the tokens: %w", err)
	}
	if err := format.Decode(entry.Value(), "format", recordFormat, &found); err != nil {
		return record{}, fmt.Errorf("the record of token %s: %w", name, err)
	}
	return found, nil
}
