package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/drover-fleet/drover/internal/auth/token"
	"github.com/drover-fleet/drover/internal/operator/rest"
	"github.com/drover-fleet/drover/internal/protocol"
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

// problemOf returns the answer to a request that failed. An error that it does not
// recognize means that the fleet could not be reached.
func problemOf(method string, err error) rest.Problem {
	if problem, ok := errors.AsType[rest.Problem](err); ok {
		return problem
	}
	if faults, ok := errors.AsType[manifest.Faults](err); ok {
		problem := rest.NewProblem(http.StatusUnprocessableEntity, "the manifest is not valid")
		problem.Faults = faults
		return problem
	}
	if kind := protocol.KindOf(err); kind != "" {
		problem := rest.NewProblem(rest.StatusOf(method, kind), err.Error())
		problem.Kind = kind
		return problem
	}
	status := http.StatusServiceUnavailable
	switch {
	case errors.Is(err, token.ErrInvalid):
		status = http.StatusUnauthorized
	case errors.Is(err, artifact.ErrTooLarge):
		status = http.StatusRequestEntityTooLarge
	case errors.Is(err, artifact.ErrMissing):
		status = http.StatusNotFound
	case errors.Is(err, artifact.ErrBadContent):
		status = http.StatusUnprocessableEntity
	}
	return rest.NewProblem(status, err.Error())
}

func writeProblem(w http.ResponseWriter, problem rest.Problem) {
	switch {
	case problem.Status == http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="drover"`)
	case problem.Kind == "":
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", rest.ProblemJSON)
	w.WriteHeader(problem.Status)
	_ = json.NewEncoder(w).Encode(problem) //nolint:errchkjson // It fails only if the peer has gone.
}
