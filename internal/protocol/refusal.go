package protocol

import "fmt"

// A Refusal is a service's "no", as opposed to a failure to reach it. Its kind
// decides the exit code and the HTTP status, so nobody has to read its message.
type Refusal struct {
	Kind    RefusalKind
	Message string
}

func (r Refusal) Error() string { return r.Message }

// RefusalKind says what a caller can do about a refusal.
type RefusalKind string

// The kinds of refusal.
const (
	// Invalid is a request that is wrong in itself.
	Invalid RefusalKind = "invalid"
	// NotFound is a request that names something which the fleet does not have.
	NotFound RefusalKind = "not-found"
	// Conflict is a sound request that the fleet's present state rules out.
	Conflict RefusalKind = "conflict"
)

// Errorf returns a refusal of this kind.
func (k RefusalKind) Errorf(format string, args ...any) error {
	return Refusal{Kind: k, Message: fmt.Sprintf(format, args...)}
}
