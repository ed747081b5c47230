package rig

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
)

// RelayEngine makes the fleet reach a Docker engine through a socket that the test
// can take away, as stopping the engine would. Others may be using the real one.
func (f *Fleet) RelayEngine(url string) (stop, start func()) {
	f.t.Helper()
	// The fleet's folder is too deep for a socket's path.
	dir, err := os.MkdirTemp("", "engine")
	Check(f.t, err)
	f.t.Cleanup(func() { os.RemoveAll(dir) })
	socket := filepath.Join(dir, "docker.sock")
	f.Setenv("DOCKER_HOST", "unix://"+socket)
	network, address, _ := strings.Cut(url, "://")

	var end func()
	start = func() {
		listener, err := net.Listen("unix", socket)
		Check(f.t, err)
		up, cancel := context.WithCancel(context.Background())
		end = func() {
			listener.Close()
			cancel()
		}
		go forward(up, listener, network, address, 0)
	}
	stop = func() { end() }
	start()
	f.t.Cleanup(stop)
	return stop, start
}
