// Package rig runs fleets of the real drover binary for end-to-end tests.
//
// Each [Fleet] has a folder of its own, which is the working and home folder of
// all that it starts, and listens on free loopback ports. When its test ends,
// whatever still runs in that folder is killed, and if the test failed, the
// output of every process is printed.
package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Patience bounds every wait. It is spent only by a test that fails.
const Patience = 90 * time.Second

const poll, slowestPoll = 25 * time.Millisecond, 400 * time.Millisecond

// Module is the product's module path.
const Module = "github.com/drover-fleet/drover"

// The programs are built into bin, from the checkout at root.
var bin, root string

// Main builds drover, the puppet, the examples and nats-server, and runs the tests.
// The build follows GOFLAGS, so GOFLAGS=-race puts the programs under the race detector.
func Main(m *testing.M) {
	var err error
	if bin, err = os.MkdirTemp("", "drover-bin-"); err == nil {
		defer os.RemoveAll(bin)
		err = build()
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

func build() error {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", Module).Output()
	if err != nil {
		return fmt.Errorf("finding the checkout: %w", err)
	}
	root = strings.TrimSpace(string(dir))
	// Leaving out the debugger's tables halves the time that linking takes.
	cmd := exec.Command("go", "build", "-C", root, "-ldflags=-s -w", "-o", bin,
		"./cmd/drover", "./test/puppet", "./examples/...", "github.com/nats-io/nats-server/v2")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building: %w\n%s", err, output)
	}
	return nil
}

// Program returns the path of a program that [Main] built.
func Program(name string) string { return filepath.Join(bin, name) }

// Source returns the path of a file in the checkout.
func Source(name string) string { return filepath.Join(root, name) }

// Need returns the path of another's program, or skips the test.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		t.Skipf("this test needs %s, which is not in PATH", program)
	}
	return path
}

// Await waits until done is true. Asking can mean running a command, so the
// longer it takes the longer the pause, which leaves the processors to the fleet.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); ; {
		asked := time.Now()
		if done() {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(min(poll+5*time.Since(asked), slowestPoll))
	}
}

// Check ends the test if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
