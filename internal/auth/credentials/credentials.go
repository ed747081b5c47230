// Package credentials issues, checks and revokes the NATS credentials of hosts
// and subscribers, and says what each may reach.
package credentials

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/disk/format"
	"github.com/drover-fleet/drover/internal/text/names"
)

// The failures that callers tell apart.
var (
	ErrExists  = errors.New("it has credentials already")
	ErrUnknown = errors.New("it has no credentials")
	ErrDenied  = errors.New("the user or password is wrong, or was revoked")
)

// Role says what a holder of credentials is.
type Role string

// The roles.
const (
	Host       Role = "host"
	Subscriber Role = "subscriber"
)

// A Holder is a host or a subscriber.
type Holder struct {
	Role Role   `json:"role"`
	Name string `json:"name"`
}

// User returns the holder's NATS user name.
func (h Holder) User() string { return string(h.Role) + "." + h.Name }

// Limited reports whether a NATS user name is a holder's.
func Limited(user string) bool {
	_, ok := parseUser(user)
	return ok
}

func parseUser(user string) (h Holder, ok bool) {
	role, name, _ := strings.Cut(user, ".")
	h = Holder{Role(role), name}
	return h, (h.Role == Host || h.Role == Subscriber) && names.Valid(name)
}

// A Record is what the fleet keeps of a holder's credentials.
type Record struct {
	Holder
	// SHA256 is the hash of the secret, which is too random to need a slow one.
	SHA256   string    `json:"sha256"`
	IssuedAt time.Time `json:"issued_at"`
}

const recordFormat = 1

type storedRecord struct {
	Format int `json:"format"`
	Record
}

func decode(entry jetstream.KeyValueEntry) (r Record, err error) {
	if err := format.Decode(entry.Value(), "format", recordFormat, &r); err != nil {
		return Record{}, fmt.Errorf("the record of %s: %w", entry.Key(), err)
	}
	return r, nil
}

// label is the name under which NATS lists the connections that r let in.
func (r Record) label() string { return fmt.Sprintf("%s@%d", r.User(), r.IssuedAt.UnixNano()) }

func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// A Keyring holds a fleet's credentials.
type Keyring struct {
	conn   *bus.Conn
	bucket jetstream.KeyValue
}

// Open returns the fleet's keyring, which it makes if there is none.
func Open(ctx context.Context, conn *bus.Conn) (*Keyring, error) {
	bucket, err := conn.JetStream.KeyValue(ctx, bus.CredentialBucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		bucket, err = conn.JetStream.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: bus.CredentialBucket})
	}
	if err != nil {
		return nil, fmt.Errorf("bucket %s: %w", bus.CredentialBucket, err)
	}
	return &Keyring{conn, bucket}, nil
}

// Issue returns the secret of a holder that had none, or [ErrExists].
func (k *Keyring) Issue(ctx context.Context, h Holder) (secret string, err error) {
	secret, record, err := mint(h)
	if err == nil {
		_, err = k.bucket.Create(ctx, h.User(), record)
	}
	if errors.Is(err, jetstream.ErrKeyExists) {
		err = ErrExists
	}
	return secret, err
}

// Rotate replaces a holder's secret. See [Keyring.CutOff] for its connections.
func (k *Keyring) Rotate(ctx context.Context, h Holder) (secret string, err error) {
	if _, err := k.Get(ctx, h); err != nil {
		return "", err
	}
	secret, record, err := mint(h)
	if err == nil {
		_, err = k.bucket.Put(ctx, h.User(), record)
	}
	return secret, err
}

func mint(h Holder) (secret string, record []byte, err error) {
	if err := names.Check(string(h.Role), h.Name); err != nil {
		return "", nil, err
	}
	secret = rand.Text()
	record, err = json.Marshal(storedRecord{recordFormat, Record{h, hash(secret), time.Now().UTC()}})
	return secret, record, err
}

// Revoke ends a holder's credentials. See [Keyring.CutOff] for its connections.
func (k *Keyring) Revoke(ctx context.Context, h Holder) error {
	if _, err := k.Get(ctx, h); err != nil {
		return err
	}
	return k.bucket.Delete(ctx, h.User())
}

// Get returns a holder's record, or [ErrUnknown].
func (k *Keyring) Get(ctx context.Context, h Holder) (r Record, err error) {
	entry, err := k.bucket.Get(ctx, h.User())
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return r, ErrUnknown
	}
	if err != nil {
		return r, err
	}
	return decode(entry)
}

// Check returns the record that a user and password match, or [ErrDenied].
func (k *Keyring) Check(ctx context.Context, user, password string) (Record, error) {
	h, ok := parseUser(user)
	if !ok {
		return Record{}, ErrDenied
	}
	r, err := k.Get(ctx, h)
	if errors.Is(err, ErrUnknown) || err == nil && subtle.ConstantTimeCompare([]byte(r.SHA256), []byte(hash(password))) != 1 {
		return Record{}, ErrDenied
	}
	return r, err
}

// List returns every record, by user name. It never returns only some of them.
func (k *Keyring) List(ctx context.Context) ([]Record, error) {
	watcher, err := k.bucket.WatchAll(ctx, jetstream.IgnoreDeletes())
	if err != nil {
		return nil, err
	}
	defer watcher.Stop() //nolint:errcheck // A watcher that is left behind expires.
	var records []Record
	for entry := range watcher.Updates() {
		if entry == nil {
			slices.SortFunc(records, func(a, b Record) int { return strings.Compare(a.User(), b.User()) })
			return records, nil
		}
		r, err := decode(entry)
		if err != nil {
			return nil, err
		}
		records = append(records, r)
	}
	return nil, errors.New("listing the credentials was interrupted")
}
