// Package natsd runs the NATS server that is embedded in `drover up`.
package natsd

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/url"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const user = "drover"

// Config describes a server.
type Config struct {
	// Addr is HOST:PORT. Port 0 picks a free one.
	Addr     string
	Dir      string
	Password string
	Log      *slog.Logger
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
	if config.Password == "" {
		return nil, errors.New("the server needs a password")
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
	s, err := server.NewServer(&server.Options{
		Host: host, Port: port, Username: user, Password: config.Password,
		JetStream: true, StoreDir: config.Dir, SyncAlways: true, NoSigs: true,
	})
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
	address := url.URL{Scheme: "nats", User: url.UserPassword(user, config.Password), Host: s.Addr().String()}
	return &Server{server: s, URL: address.String()}, nil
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

func (l logger) Errorf(format string, args ...any) { l.log.Error(fmt.Sprintf(format, args...)) }
func (l logger) Warnf(format string, args ...any)  { l.log.Debug(fmt.Sprintf(format, args...)) }
func (logger) Noticef(string, ...any)              {}
func (logger) Debugf(string, ...any)               {}
func (logger) Tracef(string, ...any)               {}
