// Package natsd runs the NATS server that is embedded in `drover up`.
package natsd

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/drover-fleet/drover/internal/auth/credentials"
)

// Config describes a server.
type Config struct {
	// Addr is HOST:PORT. Port 0 picks a free one.
	Addr     string
	Dir      string
	Password string
	// TLS, if not nil, is required of every client.
	TLS *tls.Config
	Log *slog.Logger
}

// A Server is a running NATS server with JetStream, which syncs every write to
// disk before it acknowledges it.
type Server struct {
	server *server.Server
	// URL holds the address and the credentials.
	URL string
}

// Start returns once the server takes connections.
func Start(config Config) (*Server, error) {
	options, err := accountOptions(config.Password)
	if err != nil {
		return nil, err
	}
	host, portText, err := net.SplitHostPort(config.Addr)
	if err != nil {
		return nil, err
	}
	port, err := strconv.Atoi(portText)
	if err != nil || port < 0 || port > math.MaxUint16 {
		return nil, fmt.Errorf("address %s: the port is not a number from 0 to 65535", config.Addr)
	}
	if port == 0 {
		port = server.RANDOM_PORT
	}
	options.Host, options.Port, options.NoSigs = host, port, true
	options.JetStream, options.StoreDir, options.SyncAlways = true, config.Dir, true
	if config.TLS != nil {
		options.TLSConfig, options.TLSVerify = config.TLS, config.TLS.ClientAuth == tls.RequireAndVerifyClientCert
	}
	s, err := server.NewServer(options)
	if err != nil {
		return nil, err
	}
	log := logger{log: config.Log, fatal: make(chan error, 1)}
	s.SetLogger(log, false, false)
	s.Start()
	select {
	case err = <-log.fatal:
	default:
		if !s.ReadyForConnections(time.Minute) {
			err = errors.New("it did not become ready")
		}
	}
	if err != nil {
		s.Shutdown()
		return nil, err
	}
	_, portText, _ = net.SplitHostPort(s.Addr().String())
	address := url.URL{Scheme: "nats", User: url.UserPassword(credentials.ControlUser, config.Password), Host: net.JoinHostPort(dialName(host, config.TLS), portText)}
	if config.TLS != nil {
		address.Scheme = "tls"
	}
	return &Server{server: s, URL: address.String()}, nil
}

// accountOptions reads the text that a separate server is given, so that both
// follow the same rules.
func accountOptions(password string) (*server.Options, error) {
	accounts, err := Accounts(password)
	if err != nil {
		return nil, err
	}
	// A client that is pinged before a slow handshake has ended gives up.
	options := &server.Options{DisableShortFirstPing: true}
	return options, options.ProcessConfigString(accounts)
}

// dialName returns a name by which this machine reaches a server that listens
// on host, and which its certificate covers.
func dialName(host string, secure *tls.Config) string {
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	if secure == nil {
		return host
	}
	switch leaf := secure.Certificates[0].Leaf; {
	case leaf.VerifyHostname(host) == nil:
	case len(leaf.DNSNames) > 0:
		return leaf.DNSNames[0]
	case len(leaf.IPAddresses) > 0:
		return leaf.IPAddresses[0].String()
	}
	return host
}

// Stop shuts the server down and waits for that.
func (s *Server) Stop() {
	s.server.Shutdown()
	s.server.WaitForShutdown()
}

// logger passes on the server's errors, and turns the one that keeps it from
// starting into a value.
type logger struct {
	log   *slog.Logger
	fatal chan error
}

func (l logger) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}

func (l logger) Errorf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	// A revoked host is refused several times a second, and says so itself.
	if strings.Contains(message, server.ErrAuthentication.Error()) {
		l.log.Debug(message)
	} else {
		l.log.Error(message)
	}
}

func (l logger) Warnf(format string, args ...any) { l.log.Debug(fmt.Sprintf(format, args...)) }
func (logger) Noticef(string, ...any)             {}
func (logger) Debugf(string, ...any)              {}
func (logger) Tracef(string, ...any)              {}
