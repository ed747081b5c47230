package protocol

import (
	"errors"
	"fmt"
)

// A Refusal is a service's "no", as opposed to a failure to reach it. Its kind
// crosses NATS and HTTP, and decides the exit code and the HTTP status, so no
// program has to read its message.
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
	// Unauthenticated is a request with no valid token.
	Unauthenticated RefusalKind = "unauthenticated"
	// Forbidden is a request that its token does not allow.
	Forbidden RefusalKind = "forbidden"
	// NameInUse is a machine's claim to the name of another host. The machine gives
	// up, where it would try again after any other refusal. The message must begin
	// with [NameTaken], which is all that hosts from before the kinds go by.
	NameInUse RefusalKind = "name-in-use"
)

// Errorf returns a refusal of this kind.
func (k RefusalKind) Errorf(format string, args ...any) error {
	return Refusal{Kind: k, Message: fmt.Sprintf(format, args...)}
}

// Wrap makes err a refusal of this kind, unless it is nil or a refusal already.
func (k RefusalKind) Wrap(err error) error {
	if err == nil || Refused(err) {
		return err
	}
	return Refusal{Kind: k, Message: err.Error()}
}

// KindOf returns the kind of the refusal in err, or "" if there is none.
func KindOf(err error) RefusalKind {
	refusal, _ := errors.AsType[Refusal](err)
	return refusal.Kind
}

// Refused reports whether err is a refusal, which means that the request arrived.
func Refused(err error) bool { return KindOf(err) != "" }
