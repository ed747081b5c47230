package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/drover-fleet/drover/internal/auth/token"
	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/operator/rest"
	"github.com/drover-fleet/drover/internal/storage/artifact"
	"github.com/drover-fleet/drover/pkg/manifest"
)

func problemf(status int, format string, args ...any) rest.Problem {
	return rest.NewProblem(status, fmt.Sprintf(format, args...))
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// problemOf classes an error. One of no class came of failing to reach the fleet.
func problemOf(err error) rest.Problem {
	if problem, ok := errors.AsType[rest.Problem](err); ok {
		return problem
	}
	if faults, ok := errors.AsType[manifest.Faults](err); ok {
		problem := rest.NewProblem(http.StatusUnprocessableEntity, "the manifest is not valid")
		problem.Faults = faults
		return problem
	}
	status := http.StatusServiceUnavailable
	switch {
	case errors.Is(err, token.ErrInvalid):
		status = http.StatusUnauthorized
	case errors.Is(err, artifact.ErrTooLarge):
		status = http.StatusRequestEntityTooLarge
	case is[client.UnknownError](err), errors.Is(err, artifact.ErrMissing):
		status = http.StatusNotFound
	case is[client.InvalidError](err), errors.Is(err, artifact.ErrBadContent):
		status = http.StatusUnprocessableEntity
	case is[bus.RemoteError](err), is[client.SetAsideError](err):
		status = http.StatusConflict
	}
	return rest.NewProblem(status, err.Error())
}

func writeProblem(w http.ResponseWriter, problem rest.Problem) {
	switch {
	case problem.Status == http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="drover"`)
	case !problem.Final():
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", rest.ProblemJSON)
	w.WriteHeader(problem.Status)
	_ = json.NewEncoder(w).Encode(problem) //nolint:errchkjson // It fails only if the peer has gone.
}
