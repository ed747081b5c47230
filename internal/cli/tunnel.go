package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/daemon"
	"github.com/drover-fleet/drover/services/tunnel"
)

// listenForTunnels returns nil if the gateway is to take none, and otherwise also
// the address that hosts are told.
func (f *gatewayFlags) listenForTunnels() (net.Listener, string, error) {
	if f.tunnelAddr == "" {
		if f.tunnelAdvertise != "" {
			return nil, "", badUsage(errors.New("--tunnel-advertise needs --tunnel-addr"))
		}
		return nil, "", nil
	}
	listener, err := net.Listen("tcp", f.tunnelAddr)
	if err != nil {
		return nil, "", failure(fmt.Errorf("listening for tunnels: %w; --tunnel-addr chooses another address", err))
	}
	address := cmp.Or(f.tunnelAdvertise, listener.Addr().String())
	if !dialable(address) {
		listener.Close()
		return nil, "", badUsage(fmt.Errorf("hosts cannot dial %.80q: give --tunnel-advertise the HOST:PORT at which they reach this gateway", address))
	}
	return listener, address, nil
}

func dialable(address string) bool {
	host, port, splitErr := net.SplitHostPort(address)
	number, err := strconv.ParseUint(port, 10, 16)
	return splitErr == nil && err == nil && number != 0 && host != "" && !net.ParseIP(host).IsUnspecified()
}

func (f *serviceFlags) tunnel(host hostIdentity, linger time.Duration, abort <-chan struct{}) daemon.Service {
	return daemon.Service{Name: "tunnel", Host: host.name, Run: func(ctx context.Context, conn *bus.Conn, log *slog.Logger, ready func()) error {
		if !host.awaitAdmission(ctx) {
			return nil
		}
		return tunnel.Run(ctx, tunnel.Config{
			Conn: conn, Host: host.name, Dir: f.tunnelDir(host), Linger: linger, Abort: abort, Log: log, Ready: ready,
		})
	}}
}

// tunnelDir is "" for a host that gateways dial.
func (f *serviceFlags) tunnelDir(host hostIdentity) string {
	if !host.tunnelled {
		return ""
	}
	return f.hostDir(host, "tunnel")
}
