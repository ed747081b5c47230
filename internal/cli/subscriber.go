package cli

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/auth/credentials"
	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/pkg/events"
)

func (p *program) subscriberCommand() *cobra.Command {
	const role = credentials.Subscriber
	return family("subscriber", "Issue and revoke NATS credentials that only read events",
		p.issueCommand(role, false, &cobra.Command{Use: "add NAME", Short: "Issue a subscriber's credentials"}),
		p.withJSON(&cobra.Command{Use: "list", Short: "List the subscribers", Args: cobra.NoArgs, RunE: p.online(p.listSubscribers)}),
		p.issueCommand(role, true, &cobra.Command{Use: "rotate NAME", Short: "Replace a subscriber's secret, and keep its place in the stream"}),
		p.onHolder(role, &cobra.Command{Use: "remove NAME", Short: "Revoke a subscriber's credentials, and forget its place"}, p.removeSubscriber),
	)
}

func (p *program) listSubscribers(ctx context.Context, c client.Client, _ []string) error {
	times, err := issuedAt(ctx, c, credentials.Subscriber)
	if err != nil {
		return err
	}
	type subscriber struct {
		Name     string    `json:"name"`
		Durable  string    `json:"durable"`
		IssuedAt time.Time `json:"issued_at"`
	}
	all, t := []subscriber{}, newTable("SUBSCRIBER", "DURABLE", "ISSUED")
	for _, name := range slices.Sorted(maps.Keys(times)) {
		s := subscriber{name, credentials.Holder{Name: name}.Durable(), times[name]}
		all = append(all, s)
		t.add(s.Name, s.Durable, s.IssuedAt.Local().Format(time.DateTime))
	}
	return show(p, all, func() { p.printTable(t) })
}

func (p *program) removeSubscriber(ctx context.Context, h holding) error {
	if err := h.revoke(ctx); err != nil {
		return err
	}
	err := h.JetStream.DeleteConsumer(ctx, events.Stream, h.holder.Durable())
	if err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return err
	}
	p.print("removed " + h.holder.Name)
	return nil
}
