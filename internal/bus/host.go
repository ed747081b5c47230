package bus

import (
	"context"
	"strings"

	"github.com/nats-io/nats.go"
)

// HostPrefix begins every subject that belongs to a host. Its name comes next.
//
// A host's credentials reach nothing else, and JetStream least of all: that
// answers to any reply subject, so whoever may ask it anything can have it write
// to any stream. The access service passes on a host's events and artifacts.
const HostPrefix = "_drover.host."

const inboxTopic = "inbox"

// HostSubject returns one of a host's subjects.
func HostSubject(host, topic string) string { return HostPrefix + host + "." + topic }

// HostOf returns the host that a subject belongs to, or "".
func HostOf(subject string) string {
	rest, ok := strings.CutPrefix(subject, HostPrefix)
	if !ok {
		return ""
	}
	host, _, _ := strings.Cut(rest, ".")
	return host
}

// AsHost makes a connection keep to a host's subjects.
func AsHost(host string) nats.Option { return nats.CustomInboxPrefix(HostSubject(host, inboxTopic)) }

// ConfinedTo returns the host that was given to [AsHost], or "".
func ConfinedTo(nc *nats.Conn) string { return HostOf(nc.Opts.InboxPrefix) }

// request sends a request. One to a host is answered on that host's subjects.
func request(ctx context.Context, nc *nats.Conn, subject string, body []byte) (*nats.Msg, error) {
	host := HostOf(subject)
	if host == "" || host == ConfinedTo(nc) {
		return nc.RequestWithContext(ctx, subject, body)
	}
	sub, err := nc.SubscribeSync(HostSubject(host, inboxTopic) + "." + strings.TrimPrefix(nats.NewInbox(), nats.InboxPrefix))
	if err != nil {
		return nil, err
	}
	defer Unsubscribe(sub)
	if err := nc.PublishRequest(subject, sub.Subject, body); err != nil {
		return nil, err
	}
	return sub.NextMsgWithContext(ctx)
}

// answerable reports whether an answer to msg would go to an inbox. NATS does not
// check a reply subject, and an answer is sent with the answerer's permissions.
func answerable(msg *nats.Msg) bool {
	host := HostOf(msg.Subject)
	return host == "" || strings.HasPrefix(msg.Reply, HostSubject(host, inboxTopic)+".") || strings.HasPrefix(msg.Reply, nats.InboxPrefix)
}
