package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/storage/webhook"
)

func (p *program) webhookCommand() *cobra.Command {
	list := p.withJSON(&cobra.Command{
		Use: "list", Short: "List the webhooks, with their backlogs and last errors", Args: cobra.NoArgs,
		RunE: p.online(func(ctx context.Context, c client.Client, _ []string) error {
			hooks, err := c.Webhooks(ctx)
			if err != nil {
				return err
			}
			defer p.warnUndelivered(ctx, c)
			return show(p, hooks, func() { p.printTable(webhookTable(hooks)) })
		}),
	})
	remove := &cobra.Command{
		Use: "remove NAME", Short: "Remove a webhook, and drop its backlog", Args: cobra.ExactArgs(1),
		RunE: p.online(func(ctx context.Context, c client.Client, args []string) error {
			if err := c.RemoveWebhook(ctx, args[0]); err != nil {
				return err
			}
			p.warn("removed " + args[0])
			return nil
		}),
	}
	return family("webhook", "Send events to HTTP receivers or to Slack", p.webhookAddCommand(), list, remove)
}

// An addedWebhook is the only place where a webhook's secret is shown.
type addedWebhook struct {
	Name   string `json:"name"`
	Secret string `json:"secret"`
}

func (p *program) webhookAddCommand() *cobra.Command {
	var spec webhook.Spec
	command := &cobra.Command{
		Use: "add NAME URL", Short: "Add a webhook, and print the secret that signs its deliveries",
		Long: `Add sends the events from now on to URL, in order and at least once. A URL of -
is read from standard input, which keeps it out of the shell's history.

Without --type, a webhook gets every event but manifest.changed. One in Slack's
format gets finished releases, overdue drains, instances that fail or recover,
hosts that come and go, and refused messages.`,
		Args: cobra.ExactArgs(2),
		PreRunE: func(_ *cobra.Command, args []string) error {
			if spec.Name, spec.URL = args[0], args[1]; spec.URL == "-" {
				lines := bufio.NewScanner(p.stdin)
				lines.Scan()
				spec.URL = strings.TrimSpace(lines.Text())
			}
			return badUsage(spec.Check())
		},
		RunE: p.online(func(ctx context.Context, c client.Client, _ []string) error {
			hook, err := c.AddWebhook(ctx, spec)
			if err != nil {
				return err
			}
			defer p.warnUndelivered(ctx, c)
			return show(p, addedWebhook{hook.Name, hook.Secret.Reveal()}, func() {
				p.warn(fmt.Sprintf("Added %s for %s. This secret signs its deliveries, and is not shown again:", hook.Name, hook.Receiver()))
				p.print(hook.Secret.Reveal())
			})
		}),
	}
	set := command.Flags()
	set.StringVar((*string)(&spec.Format), "format", string(webhook.CloudEvents), "cloudevents or slack")
	set.StringSliceVar(&spec.Types, "type", nil, "send only types that begin with this `PREFIX`, such as health; may be repeated")
	set.StringSliceVar(&spec.Apps, "app", nil, "send only the events about this `APP`; may be repeated")
	return p.withJSON(command)
}

func (p *program) warnUndelivered(ctx context.Context, c client.Client) {
	if service := c.WebhookService(ctx); service.State == client.Missing {
		p.warn("! " + describeMissing(service))
	}
}

func webhookTable(hooks []webhook.Status) table {
	t := newTable("WEBHOOK", "RECEIVER", "FORMAT", "TYPES", "APPS", "STATE", "BACKLOG", "LAST ERROR")
	for _, hook := range hooks {
		state, lastError := "ok", ""
		if hook.Failing {
			state = "failing"
		}
		if failure := hook.LastError; failure != nil {
			lastError = failure.At.Local().Format(time.DateTime) + " " + failure.Reason
		}
		t.add(hook.Name, hook.Receiver, string(hook.Format), cmp.Or(strings.Join(hook.Types, ","), "default"),
			cmp.Or(strings.Join(hook.Apps, ","), "all"), state, strconv.FormatUint(hook.Backlog, 10), lastError)
	}
	return t
}
