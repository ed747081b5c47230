package api

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/operator/rest"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
)

// begin returns the route of a command that begins a release.
func begin(verb protocol.Verb, summary string) route {
	return route{
		method: "POST", path: rest.CommandPaths[verb], name: string(verb), summary: summary, needs: release,
		body: jsonOf[rest.BeginRequest](), reply: jsonOf[rest.Accepted](), status: http.StatusAccepted,
		handle: func(s *server, c *call) error {
			request, err := decode[rest.BeginRequest](c)
			if err != nil {
				return err
			}
			command := protocol.Command{Verb: verb, App: c.PathValue("app"), Only: request.Only, TraceParent: c.traceParent()}
			if key := c.Header.Get(rest.IdempotencyKey); key != "" {
				command.Release = events.ReleaseID(string(verb)+"/"+command.App, key)
			}
			trail, err := s.fleet.Begin(c.Context(), command)
			if err != nil {
				return err
			}
			return accepted(c, trail)
		},
	}
}

// order returns the route of a command that is all in its path.
func order(verb protocol.Verb, needs need, summary string) route {
	r := orderWith(verb, needs, summary, func(struct{}, *protocol.Command) error { return nil })
	r.body = content{}
	return r
}

// orderWith returns the route of a command that read completes from a body.
func orderWith[Body any](verb protocol.Verb, needs need, summary string, read func(Body, *protocol.Command) error) route {
	return route{
		method: "POST", path: rest.CommandPaths[verb], name: string(verb), summary: summary, needs: needs,
		body: jsonOf[Body](), status: http.StatusNoContent,
		handle: func(s *server, c *call) error {
			body, err := decode[Body](c)
			if err != nil {
				return err
			}
			command := protocol.Command{
				Verb: verb, Release: c.PathValue("release"), Instance: c.PathValue("instance"),
				Host: c.PathValue("host"), Gateway: c.PathValue("gateway"),
			}
			if err := read(body, &command); err != nil {
				return rest.NewProblem(http.StatusUnprocessableEntity, err.Error())
			}
			if err := s.fleet.Command(c.Context(), command); err != nil {
				return err
			}
			return c.done()
		},
	}
}

func readResolve(body rest.ResolveRequest, command *protocol.Command) error {
	switch command.Outcome, command.ID = body.As, body.ID; body.As {
	case protocol.OutcomeSucceeded, protocol.OutcomeFailed, protocol.OutcomeRetry, protocol.OutcomeExists, protocol.OutcomeAbsent:
		return nil
	}
	return errors.New("as must be succeeded, failed or retry for a job, and exists or absent for an endpoint or a server")
}

func readCordon(body rest.CordonRequest, command *protocol.Command) error {
	ttl, err := time.ParseDuration(cmp.Or(body.TTL, "1h"))
	if err != nil || ttl < time.Second {
		return errors.New("ttl must be a duration of at least 1s, such as 30m")
	}
	command.Owner, command.Reason, command.TTL, command.InTurn = body.Owner, body.Reason, ttl, body.InTurn
	return planning.CheckOwner(body.Owner)
}

func readUncordon(body rest.UncordonRequest, command *protocol.Command) error {
	command.Owner = body.Owner
	return planning.CheckOwner(body.Owner)
}

func (s *server) drainage(c *call) error {
	owner := c.query.Get("owner")
	if err := planning.CheckOwner(owner); err != nil {
		return rest.NewProblem(http.StatusBadRequest, err.Error())
	}
	state, err := s.fleet.State(c.Context())
	if err != nil {
		return err
	}
	return reply(c, client.DrainageOf(state, c.PathValue("host"), owner))
}
