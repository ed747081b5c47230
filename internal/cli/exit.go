package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/storage/report"
	"github.com/drover-fleet/drover/pkg/events"
)

// The exit codes, which scripts depend on.
const (
	exitPassed      = 0
	exitFailed      = 1
	exitUsage       = 2
	exitPartial     = 3
	exitUnreachable = 4
	exitChanges     = 5 // only from `plan --exit-code`
)

// An exitError is an exit code, with an error to print unless that has been done.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }
func (e exitError) Unwrap() error { return e.err }

// exitWith gives err an exit code, unless it is nil or has one.
func exitWith(code int, err error) error {
	if _, classed := errors.AsType[exitError](err); err == nil || classed {
		return err
	}
	return exitError{code, err}
}

func failure(err error) error  { return exitWith(exitFailed, err) }
func badUsage(err error) error { return exitWith(exitUsage, err) }

// fleetError gives an exit code to an error from the fleet, over either transport.
func fleetError(err error) error {
	switch protocol.KindOf(err) {
	case "", protocol.Unauthenticated:
		return exitWith(exitUnreachable, err)
	case protocol.Invalid, protocol.NotFound:
		return badUsage(err)
	}
	return failure(err)
}

// verdictCode returns the exit code of a release that has ended.
func verdictCode(r *report.Report) int {
	switch imposed := func(o events.Omission) bool { return !o.Chosen }; {
	case r.Status == events.Partial && slices.ContainsFunc(r.LeftOut, imposed):
		return exitPartial
	case r.Status == events.Partial, r.Status == events.Passed:
		return exitPassed
	}
	return exitFailed
}
