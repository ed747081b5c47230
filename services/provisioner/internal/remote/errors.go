package remote

import (
	"errors"
	"time"
)

// ErrAbsent says that there is no such object.
var ErrAbsent = errors.New("it does not exist")

// ErrNotOurs says that the object with an id lacks the mark.
var ErrNotOurs = errors.New("it does not bear Drover's mark")

// An unsubmitted error is proof that a call changed nothing. Any other error
// leaves that open.
type unsubmitted struct {
	error
	final bool
	after time.Duration
}

func (e unsubmitted) Unwrap() error { return e.error }

// NotSubmitted says that a call provably changed nothing, and is worth making
// again, though no sooner than after.
func NotSubmitted(err error, after time.Duration) error { return unsubmitted{error: err, after: after} }

// Final says that a call was refused, changed nothing, and would be refused again.
func Final(err error) error { return unsubmitted{error: err, final: true} }

// IsNotSubmitted reports whether err proves that its call changed nothing, as a
// final one does too.
func IsNotSubmitted(err error) bool { return errors.As(err, new(unsubmitted)) }

// IsFinal reports whether err was made by [Final].
func IsFinal(err error) bool {
	e, _ := errors.AsType[unsubmitted](err)
	return e.final
}

// RetryAfter returns the least wait that err asks for.
func RetryAfter(err error) time.Duration {
	e, _ := errors.AsType[unsubmitted](err)
	return e.after
}
