package daemon

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"path/filepath"
	"time"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/daemon/group"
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

// listenGateway opens the gateway's ports. An error names addrFlag as the way to
// choose another.
func (c Config) listenGateway(addrFlag string) (gatewayServer, error) {
	g := c.Gateway
	listener, err := net.Listen("tcp", g.Addr)
	if err != nil {
		return gatewayServer{}, fmt.Errorf("starting the gateway: %w; %s chooses another address", err, addrFlag)
	}
	config := gateway.Config{
		Name: g.Name, Dir: filepath.Join(c.Dir, "gateways", g.Name), Listener: listener,
		Certificates: g.Certificates, TrustedProxies: g.TrustedProxies, Linger: g.Linger,
		Telemetry: c.Telemetry.Sink("gateway", ""),
	}
	if g.TunnelAddr != "" {
		if config.Tunnels, err = net.Listen("tcp", g.TunnelAddr); err != nil {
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
