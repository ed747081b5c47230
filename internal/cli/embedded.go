package cli

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/daemon/natsd"
	"github.com/drover-fleet/drover/internal/disk"
	"github.com/drover-fleet/drover/internal/trust"
)

// natsTLSFlags say how a NATS server that Drover sets up speaks TLS.
type natsTLSFlags struct {
	certFile, keyFile, clientCAFile string
}

func (f *natsTLSFlags) register(command *cobra.Command) {
	set := command.Flags()
	set.StringVar(&f.certFile, "nats-tls-cert", "", "a certificate `FILE` for NATS to speak TLS with")
	set.StringVar(&f.keyFile, "nats-tls-key", "", "the key `FILE` of --nats-tls-cert")
	set.StringVar(&f.clientCAFile, "nats-tls-client-ca", "", "require client certificates that an authority in this `FILE` has signed")
}

// config returns nil if TLS was not asked for.
func (f *natsTLSFlags) config() (*tls.Config, error) {
	if *f == (natsTLSFlags{}) {
		return nil, nil
	}
	pair, err := keyPair(f.certFile, f.keyFile)
	if err != nil {
		return nil, badUsage(fmt.Errorf("--nats-tls-cert and --nats-tls-key: %w", err))
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}}
	if f.clientCAFile != "" {
		config.ClientAuth = tls.RequireAndVerifyClientCert
		if config.ClientCAs, err = trust.Pool(f.clientCAFile); err != nil {
			return nil, badUsage(fmt.Errorf("--nats-tls-client-ca: %w", err))
		}
	}
	return config, nil
}

// startNATS starts the server, with a password that is made once and kept so
// that services in other processes find their way back after a restart.
func (f *upFlags) startNATS() (*natsd.Server, error) {
	if f.files[natsCreds] != "" {
		return nil, badUsage(errors.New("--nats-creds is for an existing NATS; use `drover serve`"))
	}
	secure, err := f.natsTLS.config()
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(f.dir, "nats")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	password, err := disk.RandomWord(filepath.Join(dir, "password"))
	if err != nil {
		return nil, err
	}
	server, err := natsd.Start(natsd.Config{Addr: f.natsAddr, Dir: dir, Password: password, TLS: secure, Log: f.log.With("service", "nats")})
	if err != nil {
		return nil, fmt.Errorf("starting NATS: %w; --nats-addr chooses another address", err)
	}
	return server, nil
}
