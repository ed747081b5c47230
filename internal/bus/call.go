package bus

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/nats-io/nats.go"
)

// errorHeader marks a reply whose body is a [RemoteError].
const errorHeader = "Drover-Error"

// A RemoteError is a service's refusal, as opposed to a failure to reach it.
type RemoteError string

func (e RemoteError) Error() string { return string(e) }

// Call sends a request as JSON and decodes the answer.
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
	if msg.Header.Get(errorHeader) != "" {
		return reply, RemoteError(msg.Data)
	}
	return reply, json.Unmarshal(msg.Data, &reply)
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

// Refuse answers the request with a [RemoteError].
func (in Incoming[Request, Reply]) Refuse(err error) {
	_ = in.msg.RespondMsg(&nats.Msg{Header: nats.Header{errorHeader: {"true"}}, Data: []byte(err.Error())})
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
		in.Refuse(fmt.Errorf("reading the request: %w", err))
		return in, false
	}
	return in, true
}

// Unsubscribe ends a subscription. That fails only when it has ended already.
func Unsubscribe(sub *nats.Subscription) { _ = sub.Unsubscribe() }
