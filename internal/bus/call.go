package bus

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/nats-io/nats.go"

	"github.com/drover-fleet/drover/internal/protocol"
)

// errorHeader marks a reply as a refusal. Its value is the kind, and the body is
// the message. A peer from before the kinds takes any value, and sends untyped.
const (
	errorHeader = "Drover-Error"
	untyped     = "true"
)

// Call sends a request as JSON and decodes the answer. If the service refuses,
// the error is a [protocol.Refusal].
func Call[Reply, Request any](ctx context.Context, nc *nats.Conn, subject string, question Request) (Reply, error) {
	var reply Reply
	body, err := json.Marshal(question)
	if err != nil {
		return reply, err
	}
	msg, err := request(ctx, nc, subject, body)
	if err != nil {
		return reply, err
	}
	kind := protocol.RefusalKind(msg.Header.Get(errorHeader))
	switch kind {
	case "":
		return reply, json.Unmarshal(msg.Data, &reply)
	case untyped:
		kind = protocol.Conflict
	}
	return reply, protocol.Refusal{Kind: kind, Message: string(msg.Data)}
}

// An Incoming is a request that awaits its answer, which may be given later and
// from any goroutine. An answer that cannot be sent is a timeout to the caller,
// who asks again.
type Incoming[Request, Reply any] struct {
	Subject string
	Request Request
	msg     *nats.Msg
}

// Reply answers the request.
func (in Incoming[Request, Reply]) Reply(reply Reply) {
	body, err := json.Marshal(reply)
	if err == nil {
		err = in.msg.Respond(body)
	}
	if err != nil {
		in.Refuse(err)
	}
}

// Refuse answers the request with err as a [protocol.Refusal]. An error that has
// no kind is a conflict.
func (in Incoming[Request, Reply]) Refuse(err error) {
	kind := cmp.Or(protocol.KindOf(err), protocol.Conflict)
	_ = in.msg.RespondMsg(&nats.Msg{Header: nats.Header{errorHeader: {string(kind)}}, Data: []byte(err.Error())})
}

// Handle calls handle with each request on subject, one at a time and in order.
func Handle[Request, Reply any](nc *nats.Conn, subject string, handle func(Incoming[Request, Reply])) (*nats.Subscription, error) {
	return nc.Subscribe(subject, func(msg *nats.Msg) {
		if in, ok := Receive[Request, Reply](msg); ok {
			handle(in)
		}
	})
}

// Receive reads a request. If it returns false, the message has been dealt with.
func Receive[Request, Reply any](msg *nats.Msg) (Incoming[Request, Reply], bool) {
	in := Incoming[Request, Reply]{Subject: msg.Subject, msg: msg}
	if !answerable(msg) {
		return in, false
	}
	if err := json.Unmarshal(msg.Data, &in.Request); err != nil {
		in.Refuse(protocol.Invalid.Errorf("reading the request: %v", err))
		return in, false
	}
	return in, true
}

// Unsubscribe ends a subscription. That fails only when it has ended already.
func Unsubscribe(sub *nats.Subscription) { _ = sub.Unsubscribe() }
