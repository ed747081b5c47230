package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/text/names"
	"github.com/drover-fleet/drover/pkg/events"
)

// exitInterrupted is what a shell reports of a command that Ctrl-C ended.
const exitInterrupted = 130

// An execTarget says which instances a command may run in.
type execTarget struct{ app, resource, instance, host string }

func (p *program) execCommand() *cobra.Command {
	var target execTarget
	command := &cobra.Command{
		Use: "exec APP/RESOURCE -- COMMAND...", Short: "Run a command in one of a resource's instances",
		Long: `Exec runs a command with an instance's variables, user and files, and exits with
its exit code. Input and output pass untouched, so secrets are not masked. There
is no terminal. The command counts as work, which a drain waits for. It is killed
if exec is interrupted or cut off.`,
		ValidArgsFunction: p.complete(resourceNames),
		Args: func(command *cobra.Command, args []string) error {
			if command.ArgsLenAtDash() != 1 || len(args) < 2 {
				return errors.New("give APP/RESOURCE, then -- and a command")
			}
			if target.app, target.resource, _ = strings.Cut(args[0], "/"); !names.Valid(target.app) || !names.Valid(target.resource) {
				return fmt.Errorf("%.80q is not APP/RESOURCE", args[0])
			}
			return nil
		},
		RunE: p.online(func(ctx context.Context, c client.Client, args []string) error {
			return p.exec(ctx, c, target, args[1:])
		}),
	}
	command.Flags().StringVar(&target.instance, "instance", "", "run it in this instance (default: the newest, preferring those that serve)")
	command.Flags().StringVar(&target.host, "host", "", "run it on this `HOST`")
	return command
}

func (p *program) exec(ctx context.Context, c client.Client, target execTarget, command []string) error {
	state, err := c.State(ctx)
	if err != nil {
		return err
	}
	instance, err := target.pick(state)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	code, err := c.Exec(ctx, client.Exec{Host: instance.Host, Instance: instance.ID, Command: command, Stdin: p.stdin, Stdout: p.stdout, Stderr: p.stderr})
	switch {
	case ctx.Err() != nil:
		return exitError{code: exitInterrupted}
	case err != nil || code == 0:
		return err
	}
	return exitError{code: code}
}

// pick returns the newest instance that serves, or else the newest that runs. One that
// has had its stop signal may end under the command, so it has to be asked for by name.
func (t execTarget) pick(state *fleet.State) (*fleet.Instance, error) {
	app := state.Apps[t.app]
	switch {
	case app == nil || app.Resources[t.resource] == nil:
		return nil, badUsage(fmt.Errorf("there is no resource %s/%s", t.app, t.resource))
	case t.host != "" && state.Hosts[t.host] == nil:
		return nil, badUsage(fmt.Errorf("there is no host %.80q; `drover status` lists them", t.host))
	case t.instance != "" && state.Instances[t.instance] == nil:
		return nil, badUsage(fmt.Errorf("there is no instance %.80q; `drover status` lists them", t.instance))
	}
	var running *fleet.Instance
	for _, i := range slices.Backward(app.Resources[t.resource].Instances) {
		live := i.Observed.State == events.InstanceRunning || i.Observed.State == events.InstanceStopping && t.instance != ""
		switch {
		case !live, state.Silent(i.Host), t.instance != "" && t.instance != i.ID, t.host != "" && t.host != i.Host:
		case i.Observed.Serving() && !i.Retired():
			return i, nil
		case running == nil:
			running = i
		}
	}
	if running == nil {
		return nil, failure(fmt.Errorf("%s/%s has no such instance running; see `drover status %[1]s`", t.app, t.resource))
	}
	return running, nil
}
