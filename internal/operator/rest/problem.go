package rest

import (
	"cmp"
	"net/http"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// A Problem is the body of every error, as RFC 9457 has it.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	// Kind is that of the refusal. It is empty if the request is worth sending again.
	Kind   protocol.RefusalKind `json:"kind,omitempty"`
	Faults manifest.Faults      `json:"faults,omitempty"`
}

// statuses pairs the kinds of refusal with their HTTP statuses.
var statuses = map[protocol.RefusalKind]int{
	protocol.Invalid:         http.StatusUnprocessableEntity,
	protocol.NotFound:        http.StatusNotFound,
	protocol.Conflict:        http.StatusConflict,
	protocol.Unauthenticated: http.StatusUnauthorized,
	protocol.Forbidden:       http.StatusForbidden,
}

// StatusOf returns the status that answers a request with this kind of refusal.
func StatusOf(method string, kind protocol.RefusalKind) int {
	if method == http.MethodPost && kind == protocol.NotFound {
		// A command gets 404 only if there is no such route.
		return http.StatusConflict
	}
	return cmp.Or(statuses[kind], http.StatusConflict)
}

// NewProblem returns the problem with this status, and the kind that it implies.
func NewProblem(status int, detail string) Problem {
	return Problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: detail, Kind: kindOf(status)}
}

func kindOf(status int) protocol.RefusalKind {
	if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
		return ""
	}
	for kind, paired := range statuses {
		if paired == status {
			return kind
		}
	}
	return protocol.Invalid
}

func (p Problem) Error() string {
	if len(p.Faults) > 0 {
		return p.Detail + "\n" + p.Faults.Error()
	}
	return cmp.Or(p.Detail, p.Title)
}

// Unwrap returns the refusal that the problem carries, if any.
func (p Problem) Unwrap() error {
	if p.Kind == "" {
		return nil
	}
	return protocol.Refusal{Kind: p.Kind, Message: p.Error()}
}
