package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/text/names"
)

func (p *program) logsCommand() *cobra.Command {
	var query client.LogQuery
	command := &cobra.Command{
		Use: "logs APP/RESOURCE", Short: "Print the output of a resource's instances, lately stopped ones included",
		Args: cobra.ExactArgs(1), ValidArgsFunction: p.complete(resourceNames),
		PreRunE: func(_ *cobra.Command, args []string) error {
			app, resource, _ := strings.Cut(args[0], "/")
			if query.App, query.Resource = app, resource; !names.Valid(app) || !names.Valid(resource) {
				return fmt.Errorf("%.80q is not APP/RESOURCE", args[0])
			}
			if query.Tail < 0 {
				return errors.New("--tail cannot be negative")
			}
			return nil
		},
		RunE: p.remotely(func(ctx context.Context, c remote, _ []string) error { return c.Logs(ctx, query, p.printLogs) }),
	}
	set := command.Flags()
	set.IntVarP(&query.Tail, "tail", "n", 100, "how many last lines of each instance to print")
	set.StringVar(&query.Instance, "instance", "", "print only this instance")
	set.StringSliceVar(&query.Hosts, "host", nil, "ask only this `HOST`; may be repeated")
	set.BoolVarP(&query.Follow, "follow", "f", false, "go on printing new lines")
	return p.withJSON(command)
}

func (p *program) printLogs(page client.LogPage) error {
	for _, warning := range page.Warnings {
		p.warn(warning)
	}
	for _, line := range page.Lines {
		if !p.json {
			p.print(line.Instance + " | " + line.Line)
		} else if err := json.NewEncoder(p.stdout).Encode(line); err != nil {
			return failure(err)
		}
	}
	return nil
}
