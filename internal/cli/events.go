package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/client"
	"github.com/drover-fleet/drover/internal/plain"
	"github.com/drover-fleet/drover/pkg/events"
)

// dataShown is how much of an event's data a line of text has room for.
const dataShown = 400

func (p *program) eventsCommand() *cobra.Command {
	var (
		prefix, since string
		follow        bool
		sub           events.Subscription
	)
	command := &cobra.Command{
		Use: "events", Short: "Print the fleet's events", Args: cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error {
			sub.StopAtEnd = !follow
			switch age, err := time.ParseDuration(since); {
			case since == "all":
				sub.FromSequence = 1
			case since == "" && follow:
			case since == "":
				sub.Since = time.Now().Add(-time.Hour)
			case err != nil || age < 0:
				return fmt.Errorf("--since %.80q: write all, or a duration such as 10m", since)
			default:
				sub.Since = time.Now().Add(-age)
			}
			return nil
		},
		RunE: p.online(func(ctx context.Context, c client.Client, _ []string) error {
			return c.Events.Subscribe(ctx, sub, func(e events.Event) error {
				switch {
				case !strings.HasPrefix(e.Type, prefix) && !strings.HasPrefix(e.Type, "drover."+prefix):
				case p.json:
					return failure(json.NewEncoder(p.stdout).Encode(e))
				default:
					p.print(plain.Line(fmt.Sprintf("%s %s %s", e.Time.Local().Format("15:04:05.000"), e.ReceivedOn, plain.Clip(string(e.Data), dataShown))))
				}
				return nil
			})
		}),
	}
	command.Flags().StringVar(&prefix, "type", "", "print only types that begin with this `PREFIX`, such as drover.health")
	command.Flags().StringVar(&since, "since", "", "all, or how far back to begin (default 1h, or now with --follow)")
	command.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing new events")
	return p.withJSON(command)
}
