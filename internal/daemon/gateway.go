package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"path/filepath"
	"time"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/daemon/group"
	"github.com/drover-fleet/drover/internal/disk"
	"github.com/drover-fleet/drover/internal/handover"
	"github.com/drover-fleet/drover/internal/text/names"
	"github.com/drover-fleet/drover/services/gateway"
)

// Gateway holds the settings of a gateway.
type Gateway struct {
	Name, Addr string
	// Certificates, if there are any, make it speak TLS.
	Certificates []KeyPair
	// TrustedProxies are the peers whose forwarding headers it believes.
	TrustedProxies []netip.Prefix
	// TunnelAddr, if set, is where it takes tunnels. Hosts dial TunnelAdvertise, or
	// without one that address.
	TunnelAddr, TunnelAdvertise string
	// Linger is how long a gateway or a tunnel that is stopping lets its requests finish.
	Linger time.Duration
}

// A KeyPair names the files of a certificate and its key.
type KeyPair = gateway.KeyPair

// A gatewayServer is a gateway that listens and has yet to run.
type gatewayServer struct{ gateway.Config }

func (c Config) gatewayDir() string { return filepath.Join(c.Dir, "gateways", c.Gateway.Name) }

// beginHandover returns nil for a gateway that has to do without one, as on a full disk.
func (c Config) beginHandover() (*handover.Process, error) {
	if err := names.Check("gateway", c.Gateway.Name); err != nil {
		return nil, err
	}
	ports, err := handover.Begin(c.gatewayDir())
	if err != nil && !errors.Is(err, disk.ErrHeld) {
		c.Log.Warn("this gateway can neither take over from another process nor hand over to one", "error", err)
		err = nil
	}
	return ports, err
}

// listenGateway opens the gateway's ports, through a handover unless that is nil. An error
// names addrFlag as the way to choose another.
func (c Config) listenGateway(ports *handover.Process, addrFlag string) (gatewayServer, error) {
	g := c.Gateway
	listener, err := ports.Listen(g.Addr)
	if err != nil {
		return gatewayServer{}, fmt.Errorf("starting the gateway: %w; %s chooses another address", err, addrFlag)
	}
	config := gateway.Config{
		Name: g.Name, Dir: c.gatewayDir(), Listener: listener, Handover: ports,
		Certificates: g.Certificates, TrustedProxies: g.TrustedProxies, Linger: g.Linger,
		Telemetry: c.Telemetry.Sink("gateway", ""),
	}
	if g.TunnelAddr != "" {
		if config.Tunnels, err = ports.Listen(g.TunnelAddr); err != nil {
			listener.Close()
			return gatewayServer{}, fmt.Errorf("listening for tunnels: %w; --tunnel-addr chooses another address", err)
		}
		config.TunnelAddress = cmp.Or(g.TunnelAdvertise, config.Tunnels.Addr().String())
	}
	return gatewayServer{config}, nil
}

func (s gatewayServer) url() string {
	if len(s.Certificates) > 0 {
		return "https://" + s.Listener.Addr().String()
	}
	return "http://" + s.Listener.Addr().String()
}

// service stops first, since a gateway needs the planner in order to sign off.
func (s gatewayServer) service(abort <-chan struct{}) group.Service {
	return group.Service{Name: "gateway", StopsFirst: true, Run: func(ctx context.Context, conn *bus.Conn, log *slog.Logger, ready func()) error {
		s.Conn, s.Abort, s.Log, s.Ready = conn, abort, log, ready
		return gateway.Run(ctx, s.Config)
	}}
}
