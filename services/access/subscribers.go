package access

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/internal/auth/credentials"
	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/pkg/events"
)

// These are JetStream's request to make a consumer, and its form of a refusal.
type (
	consumerRequest struct {
		Stream string                   `json:"stream_name"`
		Config jetstream.ConsumerConfig `json:"config"`
		Action string                   `json:"action,omitempty"`
	}
	consumerRefusal struct {
		Error jetstream.APIError `json:"error"`
	}
)

// makeConsumer passes a subscriber's request on to JetStream, unless it is for a
// push consumer, which would deliver to any subject of the fleet's that it named.
func (s *service) makeConsumer(ctx context.Context, msg *nats.Msg) {
	in, ok := bus.Receive[consumerRequest, json.RawMessage](msg)
	if !ok {
		return
	}
	if in.Request.Config.DeliverSubject != "" {
		refusal, _ := json.Marshal(consumerRefusal{jetstream.APIError{ //nolint:errchkjson // It holds only text and numbers.
			Code: http.StatusForbidden, ErrorCode: jetstream.JSErrCodeBadRequest, Description: "a subscriber may make only a pull consumer",
		}})
		in.Reply(refusal)
		return
	}
	// JetStream holds the request to the name in the subject, which permissions cover.
	subject := "$JS.API.CONSUMER.CREATE." + events.Stream + "." + strings.TrimPrefix(in.Subject, credentials.ConsumerPrefix)
	if answer, err := bus.Call[json.RawMessage](ctx, s.Conn.NATS, subject, in.Request); err == nil {
		in.Reply(answer)
	}
}
