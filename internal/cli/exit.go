package cli

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/operator/rest"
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

// An exitError is an exit code, and what to say if it has not been said.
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

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// fleetError classes an error that came of talking to the fleet, in either way.
func fleetError(err error) error {
	problem, _ := errors.AsType[rest.Problem](err)
	switch {
	case refusedByPlanner(err) && unknownName.MatchString(err.Error()):
		return badUsage(err)
	case refusedByPlanner(err), problem.Status == http.StatusForbidden:
		return failure(err)
	case is[client.UnknownError](err), is[client.InvalidError](err):
		return badUsage(err)
	case client.Final(err) && problem.Status != http.StatusUnauthorized:
		return badUsage(err)
	}
	return exitWith(exitUnreachable, err)
}

// unknownName matches the planner's refusal of a name that it does not know. Only
// the words of a refusal cross NATS and HTTP, so a test holds the planner to these.
var unknownName = regexp.MustCompile(`^(there is|(fleet )?\S+ has) no (app|resource|release|rehearsal|instance|host|gateway) "`)

func refusedByPlanner(err error) bool {
	problem, _ := errors.AsType[rest.Problem](err)
	return is[bus.RemoteError](err) || is[client.SetAsideError](err) || problem.Status == http.StatusConflict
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
