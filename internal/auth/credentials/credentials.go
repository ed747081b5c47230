// Package credentials issues, checks and revokes the NATS credentials of hosts
// and subscribers, and says what each may reach.
package credentials

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/bus/kv"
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

var schema = kv.Schema[Record]{Bucket: bus.CredentialBucket, Format: 1, FormatField: "format", ErrExists: ErrExists, ErrNotFound: ErrUnknown}

// label is the name under which NATS lists the connections that r let in.
func (r Record) label() string { return fmt.Sprintf("%s@%d", r.User(), r.IssuedAt.UnixNano()) }

func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// A Keyring holds a fleet's credentials.
type Keyring struct {
	conn    *bus.Conn
	records kv.Store[Record]
}

// Open returns the fleet's keyring, which it makes if there is none.
func Open(ctx context.Context, conn *bus.Conn) (*Keyring, error) {
	records, err := schema.Make(ctx, conn.JetStream)
	if err != nil {
		return nil, err
	}
	return &Keyring{conn, records}, nil
}

// Issue returns the secret of a holder that had none, or [ErrExists].
func (k *Keyring) Issue(ctx context.Context, h Holder) (secret string, err error) {
	if err := names.Check(string(h.Role), h.Name); err != nil {
		return "", err
	}
	secret, record := newSecret(h)
	return secret, k.records.Create(ctx, h.User(), record)
}

// Rotate replaces a holder's secret. See [Keyring.CutOff] for its connections.
func (k *Keyring) Rotate(ctx context.Context, h Holder) (secret string, err error) {
	if _, err := k.Get(ctx, h); err != nil {
		return "", err
	}
	secret, record := newSecret(h)
	return secret, k.records.Put(ctx, h.User(), record)
}

func newSecret(h Holder) (string, Record) {
	secret := rand.Text()
	return secret, Record{h, hash(secret), time.Now().UTC()}
}

// Revoke ends a holder's credentials. See [Keyring.CutOff] for its connections.
func (k *Keyring) Revoke(ctx context.Context, h Holder) error {
	_, err := k.records.Delete(ctx, h.User())
	return err
}

// Get returns a holder's record, or [ErrUnknown].
func (k *Keyring) Get(ctx context.Context, h Holder) (Record, error) {
	return k.records.Get(ctx, h.User())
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
func (k *Keyring) List(ctx context.Context) ([]Record, error) { return k.records.List(ctx) }
