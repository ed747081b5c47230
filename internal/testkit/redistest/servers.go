package redistest

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
)

// tether kills the server when standard input closes, so that it ends even with
// a test that panics or times out.
const tether = `redis-server "$@" & exec >&-; read -r _; kill -KILL $!; wait`

func startReal(addr, dir string) (stop func(), err error) {
	host, port, _ := net.SplitHostPort(addr)
	cmd := exec.Command("/bin/sh", "-c", tether, "sh", "--bind", host, "--port", port, "--dir", dir, "--save", "", "--requirepass", Password)
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	stop = func() {
		_ = input.Close()
		_ = cmd.Wait()
	}
	var log strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if strings.Contains(lines.Text(), "Ready to accept connections") {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return stop, nil
		}
		fmt.Fprintln(&log, lines.Text())
	}
	stop()
	return nil, fmt.Errorf("redis-server did not start:\n%s", &log)
}

// startMini starts a miniredis, with the two things it lacks: a run id, and keys
// that expire as time passes.
func startMini(addr string) (stop func(), err error) {
	mini := miniredis.NewMiniRedis()
	mini.RequireAuth(Password)
	if err := mini.StartAddr(addr); err != nil {
		return nil, err
	}
	info := fmt.Sprintf("# Server\r\nrun_id:%x\r\n", rand.Uint64())
	mini.Server().SetPreHook(func(peer *server.Peer, command string, _ ...string) bool {
		if command == "INFO" {
			peer.WriteBulk(info)
		}
		return command == "INFO"
	})
	done := make(chan struct{})
	var clock sync.WaitGroup
	clock.Go(func() {
		for last := time.Now(); ; {
			select {
			case <-done:
				return
			case now := <-time.After(5 * time.Millisecond):
				mini.FastForward(now.Sub(last))
				last = now
			}
		}
	})
	return func() {
		close(done)
		clock.Wait()
		mini.Close()
	}, nil
}
