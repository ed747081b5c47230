package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/auth/credentials"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/planning/lifecycle"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/text/names"
)

func (p *program) hostCommand() *cobra.Command {
	const role = credentials.Host
	var force, stay bool
	remove := p.onHolder(role, &cobra.Command{
		Use: "remove NAME", Short: "Take a host out of the fleet, and revoke its credentials",
		Long: `Remove first moves the host's instances to other hosts, and waits for the old ones
to drain. It is refused if one cannot move, as with a volume. With --force, or on
a silent host, nothing is waited for and nothing on the machine is stopped.`,
	}, func(ctx context.Context, h holding) error {
		if stay {
			return p.command(ctx, h.Client, protocol.Command{Verb: protocol.VerbStay, Host: h.holder.Name}, h.holder.Name+" stays")
		}
		return p.removeHost(ctx, h, force)
	})
	remove.Flags().BoolVar(&force, "force", false, "give up its instances, even those that cannot move")
	remove.Flags().BoolVar(&stay, "cancel", false, "call off a removal that has not finished")
	revoke := p.onHolder(role, &cobra.Command{
		Use: "revoke NAME", Short: "Cut a host off, and leave it in the fleet",
		Long: `Revoke cuts a host off at once, even while no planner runs. Its instances keep
running, and it turns silent. "drover host add" issues new credentials.`,
	}, func(ctx context.Context, h holding) error {
		if err := h.revoke(ctx); err != nil {
			return err
		}
		if err := h.Command(ctx, protocol.Command{Verb: protocol.VerbRevoke, Host: h.holder.Name}); err != nil {
			p.warn("If it has a tunnel, gateways keep that until this is run again: " + err.Error())
		}
		p.print("revoked " + h.holder.Name)
		return nil
	})
	return family("host", "Add, list and remove hosts",
		p.issueCommand(role, false, &cobra.Command{Use: "add NAME", Short: "Issue a host's credentials, and print the command that joins it"}),
		p.withJSON(&cobra.Command{Use: "list", Short: "List the hosts that have joined or may join", Args: cobra.NoArgs, RunE: p.online(p.listHosts)}),
		remove, revoke,
		p.issueCommand(role, true, &cobra.Command{Use: "rotate NAME", Short: "Replace a host's secret, and cut off the old one"}),
		p.permissionsCommand(),
	)
}

// removeHost asks the planner first, so that a refusal leaves the host as it was.
func (p *program) removeHost(ctx context.Context, h holding, force bool) error {
	name := h.holder.Name
	leave := func() (joined bool, err error) {
		state, err := h.State(ctx)
		if err != nil || state.Hosts[name] == nil {
			return false, err
		}
		if !force {
			if err := p.vacate(ctx, h.Client, name); err != nil {
				return true, err
			}
		}
		return true, h.Command(ctx, protocol.Command{Verb: protocol.VerbRemoveHost, Host: name, Force: force})
	}
	joined, err := leave()
	if err != nil {
		return err
	}
	switch err = h.revoke(ctx); {
	case errors.Is(err, credentials.ErrUnknown), errors.Is(err, credentials.ErrForeign):
		if !joined {
			return badUsage(fmt.Errorf("there is no host %s; see `drover host list`", name))
		}
		p.warn("It has no credentials from Drover to revoke, and joins again if it is still running.")
	case err != nil:
		return err
	default:
		// A heartbeat between the two steps has made it join again.
		force = true
		if _, err := leave(); err != nil {
			return err
		}
	}
	p.print("removed " + name)
	return nil
}

// vacate returns once a host has no instances, or is silent.
func (p *program) vacate(ctx context.Context, c client.Client, name string) error {
	if err := c.Command(ctx, protocol.Command{Verb: protocol.VerbVacate, Host: name}); err != nil {
		return err
	}
	view := newProgress(p.stderr)
	defer view.wait(nil)
	return c.Await(ctx, func(state *fleet.State) (bool, error) {
		host := state.Hosts[name]
		if host == nil || !host.Leaving {
			return false, failure(fmt.Errorf("the removal of %s was called off, or finished by another command", name))
		}
		var waits []string
		for i := range fleet.Sorted(host.Instances) {
			waits = append(waits, lifecycle.Awaited(state, i))
		}
		view.wait(waits)
		return len(waits) == 0 || state.Silent(name), nil
	})
}

func (p *program) listHosts(ctx context.Context, c client.Client, _ []string) error {
	times, err := issuedAt(ctx, c, credentials.Host)
	if err != nil {
		return err
	}
	state, err := c.State(ctx)
	if err != nil {
		return err
	}
	type host struct {
		Name     string    `json:"name"`
		State    string    `json:"state"`
		Address  string    `json:"address,omitempty"`
		Version  string    `json:"version,omitempty"`
		IssuedAt time.Time `json:"issued_at,omitzero"`
	}
	known := slices.AppendSeq(slices.Collect(maps.Keys(times)), maps.Keys(state.Hosts))
	slices.Sort(known)
	all, t := []host{}, newTable("HOST", "STATE", "ADDRESS", "VERSION", "CREDENTIALS ISSUED")
	for _, name := range slices.Compact(known) {
		h, issued := host{Name: name, State: "invited", IssuedAt: times[name]}, ""
		if joined := state.Hosts[name]; joined != nil {
			h.State, h.Address, h.Version = string(joined.State), joined.Info.Address, joined.Info.Version
		}
		if !h.IssuedAt.IsZero() {
			issued = h.IssuedAt.Local().Format(time.DateTime)
		}
		all = append(all, h)
		t.add(h.Name, h.State, h.Address, h.Version, issued)
	}
	return show(p, all, func() { p.printTable(t) })
}

func (p *program) permissionsCommand() *cobra.Command {
	return p.withJSON(&cobra.Command{
		Use: "permissions NAME", Short: "Print the permissions that a host needs on a NATS with its own accounts",
		Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := names.Check("host", args[0]); err != nil {
				return badUsage(err)
			}
			granted := credentials.Holder{Role: credentials.Host, Name: args[0]}.Permissions()
			return show(p, map[string][]string{"publish": granted.Pub.Allow, "subscribe": granted.Sub.Allow}, func() {
				p.print(fmt.Sprintf("permissions: {publish: %q, subscribe: %q}", granted.Pub.Allow, granted.Sub.Allow))
				p.warn("Give it nothing more, and no allow_responses.")
			})
		},
	})
}
