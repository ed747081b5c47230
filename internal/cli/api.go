package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/auth/token"
	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/daemon"
	"github.com/drover-fleet/drover/services/api"
	"github.com/drover-fleet/drover/services/api/console"
)

const defaultAPIAddr = "127.0.0.1:8400"

// apiFlags are the settings of the API, under `up` and `serve` alike.
type apiFlags struct {
	addr, certFile, keyFile string
}

func (f *apiFlags) register(command *cobra.Command, addr, usage string) {
	set := command.Flags()
	set.StringVar(&f.addr, "api-addr", addr, usage)
	set.StringVar(&f.certFile, "api-tls-cert", "", "a certificate `FILE` for the API to speak TLS with")
	set.StringVar(&f.keyFile, "api-tls-key", "", "the key `FILE` of --api-tls-cert")
}

// An apiServer is an API that listens and has yet to run.
type apiServer struct {
	config api.Config
	// health is for the process to put /healthz and /readyz on.
	health *http.ServeMux
}

// listen checks the flags, and listens.
func (f *apiFlags) listen(addr string) (apiServer, error) {
	if (f.certFile == "") != (f.keyFile == "") {
		return apiServer{}, badUsage(errors.New("give --api-tls-cert and --api-tls-key together"))
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return apiServer{}, failure(fmt.Errorf("starting the API: %w; --api-addr chooses another address", err))
	}
	health := http.NewServeMux()
	return apiServer{api.Config{Listener: listener, CertFile: f.certFile, KeyFile: f.keyFile, Health: health, Console: console.Handler()}, health}, nil
}

func (s apiServer) close() { s.config.Listener.Close() }

// url is where this machine reaches the API.
func (s apiServer) url() string {
	addr := *s.config.Listener.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	if s.config.CertFile != "" {
		return "https://" + addr.String()
	}
	return "http://" + addr.String()
}

func (s apiServer) service(metrics func(*bus.Conn) http.Handler) daemon.Service {
	return daemon.Service{Name: "api", Run: func(ctx context.Context, conn *bus.Conn, log *slog.Logger, ready func()) error {
		s.config.Conn, s.config.Log, s.config.Ready = conn, log, ready
		s.config.Metrics = metrics(conn)
		return api.Run(ctx, s.config)
	}}
}

// ownToken returns the administrator's token that `up` keeps in dir. It makes one
// the first time, and after that one has been revoked.
func ownToken(ctx context.Context, conn *bus.Conn, dir string) (string, error) {
	tokens, file := token.Store{JetStream: conn.JetStream}, filepath.Join(dir, "token")
	kept, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if _, err := tokens.Verify(ctx, string(kept)); !errors.Is(err, token.ErrInvalid) {
		return string(kept), err
	}
	issued, err := tokens.Create(ctx, token.Grant{Name: "up", Kind: token.Admin})
	for n := 2; errors.Is(err, token.ErrExists); n++ {
		issued, err = tokens.Create(ctx, token.Grant{Name: fmt.Sprint("up-", n), Kind: token.Admin})
	}
	if err != nil {
		return "", err
	}
	return issued.Secret, renameio.WriteFile(file, []byte(issued.Secret), 0o600)
}
