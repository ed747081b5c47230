package daemon

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/daemon/natsd"
	"github.com/drover-fleet/drover/internal/disk"
)

// storageDir returns the folder of the embedded NATS server.
func storageDir(dir string) string { return filepath.Join(dir, "nats") }

// startNATS starts the embedded server. Its password is made once and kept, so that
// services in other processes can connect again after a restart.
func (c UpConfig) startNATS() (*natsd.Server, error) {
	dir := storageDir(c.Dir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	password, err := disk.RandomWord(filepath.Join(dir, "password"))
	if err != nil {
		return nil, err
	}
	server, err := natsd.Start(natsd.Config{Addr: c.NATSAddr, Dir: dir, Password: password, TLS: c.NATSTLS, Log: c.Log.With("service", "nats")})
	switch {
	case errors.Is(err, disk.ErrNoRoom):
		return nil, fmt.Errorf("starting NATS: %w; free some space, or choose another folder with --dir", err)
	case err != nil:
		return nil, fmt.Errorf("starting NATS: %w; --nats-addr chooses another address", err)
	}
	return server, nil
}

// reserveSize is enough for NATS and the services to start on.
const reserveSize = 2 * natsd.MinRoom

// useReserve keeps a file in the data folder while the disk has room, and deletes it
// once the disk is full. A start on a full disk can thus bring the gateway back.
func (c UpConfig) useReserve() {
	path := filepath.Join(c.Dir, "reserve")
	if disk.CheckRoom(c.Dir, natsd.MinRoom) != nil {
		if os.Remove(path) == nil {
			c.Log.Warn("the disk is full; starting on the space that was kept in reserve", "dir", c.Dir)
		}
	} else if _, err := os.Stat(path); err != nil && disk.CheckRoom(c.Dir, 2*reserveSize) == nil {
		_ = os.WriteFile(path, make([]byte, reserveSize), 0o600) // Only a later start on a full disk would miss it.
	}
}

// HasStorage reports whether [Up] has stored a fleet in a data folder.
func HasStorage(dir string) bool {
	_, err := os.Stat(storageDir(dir))
	return err == nil
}

// OpenStorage connects to what [Up] keeps in a data folder, by running its NATS server
// on a port and with a password that no service knows. It fails with [disk.ErrHeld]
// while Up is running.
func OpenStorage(dir string) (conn *bus.Conn, closeStorage func(), err error) {
	unlock, err := disk.Lock(dir)
	if err != nil {
		return nil, nil, err
	}
	server, err := natsd.Start(natsd.Config{Addr: "127.0.0.1:0", Dir: storageDir(dir), Password: rand.Text(), Log: slog.Default()})
	if err != nil {
		unlock()
		return nil, nil, fmt.Errorf("opening %s: %w", storageDir(dir), err)
	}
	stop := func() {
		server.Stop()
		unlock()
	}
	if conn, err = bus.Connect(server.URL, "cli"); err != nil {
		stop()
		return nil, nil, err
	}
	return conn, func() {
		conn.Close()
		stop()
	}, nil
}
