package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/auth/credentials"
	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/disk/envfile"
	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/text/names"
)

// keyringTimeout bounds a command on credentials.
const keyringTimeout = time.Minute

// A holding is what a command on one host's or subscriber's credentials works with.
type holding struct {
	client.Client
	keyring *credentials.Keyring
	holder  credentials.Holder
}

// onHolder makes a command that takes the name of a host or a subscriber.
func (p *program) onHolder(role credentials.Role, command *cobra.Command, run func(context.Context, holding) error) *cobra.Command {
	command.Args = cobra.MatchAll(cobra.ExactArgs(1), func(_ *cobra.Command, args []string) error { return names.Check(string(role), args[0]) })
	command.RunE = p.online(func(ctx context.Context, c client.Client, args []string) error {
		ctx, cancel := context.WithTimeout(ctx, keyringTimeout)
		defer cancel()
		keyring, err := credentials.Open(ctx, c.Conn)
		if err != nil {
			return err
		}
		switch err := run(ctx, holding{c, keyring, credentials.Holder{Role: role, Name: args[0]}}); {
		case errors.Is(err, credentials.ErrExists):
			return failure(fmt.Errorf("%[1]s %[2]s has credentials already; `drover %[1]s rotate %[2]s` replaces them", role, args[0]))
		case errors.Is(err, credentials.ErrUnknown):
			return badUsage(fmt.Errorf("%[1]s %[2]s has no credentials; see `drover %[1]s list`", role, args[0]))
		case errors.Is(err, credentials.ErrForeign):
			return failure(fmt.Errorf("%w; `drover host permissions NAME` prints what a host's user needs", err))
		default:
			return err
		}
	})
	return command
}

// revoke ends the holder's credentials and connections.
func (h holding) revoke(ctx context.Context) error {
	if err := h.keyring.Heeded(ctx); err != nil {
		return err
	}
	if err := h.keyring.Revoke(ctx, h.holder); err != nil {
		return err
	}
	return h.keyring.CutOff(ctx)
}

// issued is the output of add and rotate, which is the only time that a secret is shown.
type issued struct {
	Name string `json:"name"`
	NATS string `json:"nats,omitempty"`
	// Command is set for a host, and Durable for a subscriber.
	Command string `json:"command,omitempty"`
	Durable string `json:"durable,omitempty"`
}

// An issuer runs the commands that add or rotate credentials.
type issuer struct {
	*program
	rotate    bool
	url, file string
}

func (p *program) issueCommand(role credentials.Role, rotate bool, command *cobra.Command) *cobra.Command {
	i := &issuer{program: p, rotate: rotate}
	command.Flags().StringVar(&i.url, "url", "", "the `URL` at which it reaches NATS (default: the one that this command uses)")
	command.Flags().StringVar(&i.file, "write", "", "write the credentials to an env `FILE`, and do not print them")
	return p.withJSON(p.onHolder(role, command, i.run))
}

func (i *issuer) run(ctx context.Context, h holding) error {
	own, _ := i.natsURL() // The command has connected, so this cannot fail.
	servers := bus.Servers(cmp.Or(i.url, own))
	if len(servers) == 0 {
		return badUsage(fmt.Errorf("--url %.80q: write a URL such as tls://fleet.example.com:4222", i.url))
	}
	if err := h.keyring.Heeded(ctx); err != nil {
		return err
	}
	if kept, good := i.savedURL(ctx, h); good && !i.rotate {
		secret, _ := bus.Login(kept).Password()
		if moved := withLogin(servers, h.holder, secret); i.url != "" && moved != kept {
			if err := envfile.Write(i.file, map[string]string{"DROVER_NATS": moved}); err != nil {
				return failure(fmt.Errorf("--write: %w", err))
			}
		}
		return i.printUsage(h.holder, "")
	}
	issue := h.keyring.Issue
	if i.rotate {
		issue = h.keyring.Rotate
	}
	secret, err := issue(ctx, h.holder)
	if err != nil {
		return err
	}
	address := withLogin(servers, h.holder, secret)
	if i.file != "" {
		if err := envfile.Write(i.file, map[string]string{"DROVER_NATS": address}); err != nil {
			// The secret is lost, so revoke it to let the command be run again.
			return failure(errors.Join(fmt.Errorf("--write: %w", err), h.revoke(ctx)))
		}
		address = ""
	}
	if err := i.printUsage(h.holder, address); err != nil {
		return err
	}
	if name := servers[0].Hostname(); name == "localhost" || net.ParseIP(name).IsLoopback() {
		i.warn("Only this machine reaches " + name + ". For another, NATS must listen on a real address (--nats-addr): put that in the URL, or give --url.")
	}
	if i.rotate {
		return h.keyring.CutOff(ctx)
	}
	return nil
}

// withLogin returns the servers' URLs with a holder's credentials in them.
func withLogin(servers []*url.URL, h credentials.Holder, secret string) string {
	var list []string
	for _, server := range servers {
		server.User = url.UserPassword(h.User(), secret)
		list = append(list, server.String())
	}
	return strings.Join(list, ",")
}

// savedURL returns the URL in the file, and whether its credentials are good, as
// they are when a start-up script is run again.
func (i *issuer) savedURL(ctx context.Context, h holding) (address string, good bool) {
	address, err := envfile.Read(i.file, "DROVER_NATS")
	password, _ := bus.Login(address).Password()
	if err == nil {
		_, err = h.keyring.Check(ctx, h.holder.User(), password)
	}
	return address, err == nil
}

// printUsage prints how to use the credentials: those in address, or else in the file.
func (i *issuer) printUsage(h credentials.Holder, address string) error {
	result, line := issued{Name: h.Name, NATS: address}, "DROVER_NATS="+shellQuote(address)
	if address == "" {
		line = "DROVER_ENV_FILE=" + shellQuote(i.file)
	}
	advice := "Its durable consumer must be named " + h.Durable() + "."
	if h.Role == credentials.Host {
		line += " drover serve provisioner healthcheck --host " + h.Name
		result.Command, advice = line, "Run this on the machine, with --advertise IP if a gateway elsewhere is to reach its instances."
	} else {
		result.Durable = h.Durable()
	}
	return show(i.program, result, func() {
		i.warn(advice + " The secret cannot be shown again.")
		i.print(line)
	})
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// issuedAt returns when each holder of a role got its credentials, by name.
func issuedAt(ctx context.Context, c client.Client, role credentials.Role) (map[string]time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, keyringTimeout)
	defer cancel()
	keyring, err := credentials.Open(ctx, c.Conn)
	if err != nil {
		return nil, err
	}
	records, err := keyring.List(ctx)
	times := map[string]time.Time{}
	for _, r := range records {
		if r.Role == role {
			times[r.Name] = r.IssuedAt
		}
	}
	return times, err
}
