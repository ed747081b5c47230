package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/client"
	"github.com/drover-fleet/drover/internal/names"
	"github.com/drover-fleet/drover/internal/wire"
)

// logsPoll is how often `logs --follow` asks for more.
const logsPoll = 250 * time.Millisecond

type logsFlags struct {
	request wire.LogsRequest
	hosts   []string
	follow  bool
}

func (p *program) logsCommand() *cobra.Command {
	var flags logsFlags
	command := &cobra.Command{
		Use: "logs APP/RESOURCE", Short: "Print the output of a resource's instances, lately stopped ones included",
		Args: cobra.ExactArgs(1), ValidArgsFunction: p.complete(resourceNames),
		PreRunE: func(_ *cobra.Command, args []string) error {
			app, resource, _ := strings.Cut(args[0], "/")
			if flags.request.App, flags.request.Resource = app, resource; !names.Valid(app) || !names.Valid(resource) {
				return fmt.Errorf("%.80q is not APP/RESOURCE", args[0])
			}
			if flags.request.Tail < 0 {
				return errors.New("--tail cannot be negative")
			}
			return nil
		},
		RunE: p.online(func(ctx context.Context, c client.Client, _ []string) error { return p.logs(ctx, c, flags) }),
	}
	set := command.Flags()
	set.IntVarP(&flags.request.Tail, "tail", "n", 100, "how many last lines of each instance to print")
	set.StringVar(&flags.request.Instance, "instance", "", "print only this instance")
	set.StringSliceVar(&flags.hosts, "host", nil, "ask only this `HOST`; may be repeated")
	set.BoolVarP(&flags.follow, "follow", "f", false, "go on printing new lines")
	return p.withJSON(command)
}

func (p *program) logs(ctx context.Context, c client.Client, flags logsFlags) error {
	state, err := c.State(ctx)
	if err != nil {
		return err
	}
	// Every host is asked, since the planner forgets instances that have stopped.
	var readers []*client.LogReader
	for _, host := range slices.Sorted(maps.Keys(state.Hosts)) {
		if len(flags.hosts) == 0 || slices.Contains(flags.hosts, host) {
			readers = append(readers, &client.LogReader{Client: c, Host: host, Request: flags.request})
		}
	}
	warned := map[int]bool{}
	for {
		lines, errs := readLogs(ctx, readers)
		for n, err := range errs {
			if err != nil && !warned[n] {
				p.warn(err.Error())
			}
			warned[n] = err != nil
		}
		if err := p.printLogs(lines); err != nil {
			return failure(err)
		}
		if flags.follow {
			time.Sleep(logsPoll)
			continue
		}
		if app := state.Apps[flags.request.App]; len(lines) == 0 && (app == nil || app.Resources[flags.request.Resource] == nil) {
			return badUsage(fmt.Errorf("there is no resource %s/%s, and no host has logs of one", flags.request.App, flags.request.Resource))
		}
		if len(readers) > 0 && !slices.Contains(errs, nil) {
			return errors.New("no host could be reached")
		}
		return nil
	}
}

// readLogs asks the hosts at once, and returns their lines host by host.
func readLogs(ctx context.Context, readers []*client.LogReader) ([]client.LogLine, []error) {
	lines, errs := make([][]client.LogLine, len(readers)), make([]error, len(readers))
	var reads sync.WaitGroup
	for n, reader := range readers {
		reads.Go(func() { lines[n], errs[n] = reader.Read(ctx) })
	}
	reads.Wait()
	return slices.Concat(lines...), errs
}

func (p *program) printLogs(lines []client.LogLine) error {
	for _, line := range lines {
		if !p.json {
			p.print(line.Instance + " | " + line.Line)
		} else if err := json.NewEncoder(p.stdout).Encode(line); err != nil {
			return err
		}
	}
	return nil
}
