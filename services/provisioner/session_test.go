package provisioner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// session runs a command as `drover exec` does, and returns its stdout and then its stderr.
func (r *rig) session(ctx context.Context, id string, stdin io.Reader, command ...string) (output string, code int, err error) {
	var stdout, stderr strings.Builder
	code, err = client.Client{Conn: r.conn}.Exec(ctx, client.Exec{Host: hostName, Instance: id, Command: command, Stdin: stdin, Stdout: &stdout, Stderr: &stderr})
	return stdout.String() + stderr.String(), code, err
}

func TestASessionCarriesStreamsAndMasksSecrets(t *testing.T) {
	r := newRig(t)
	spec := service("cue never")
	spec.Secrets = map[string]manifest.Secret{"TOKEN": {Env: tokenVariable}}
	r.run("api-1", spec)
	r.await("api-1", events.InstanceRunning)

	input := strings.Repeat("\x00\xff and a line\n", 200_000)
	output, code, err := r.session(t.Context(), "api-1", strings.NewReader(input+token), "sh", "-c", `echo "$TOKEN" >&2; cat; exit 6`)
	if want := input + "***" + "***\n"; err != nil || code != 6 || output != want {
		t.Errorf("got %d of %d bytes, code %d, %v", len(output), len(want), code, err)
	}
	if output, code, err = r.session(t.Context(), "api-1", strings.NewReader(input), "echo", "${PORT}"); output != "${PORT}\n" || code != 0 || err != nil {
		t.Errorf("with input that is not read: %q, code %d, %v", output, code, err)
	}

	_, _, err = r.session(t.Context(), "api-1", iotest.ErrReader(errors.New("bad sector")), "cat")
	mentions(t, fmt.Sprint(err), "bad sector")
	_, _, err = r.session(t.Context(), "api-1", nil, "no-such-program")
	mentions(t, fmt.Sprint(err), "no-such-program")
	_, _, err = r.session(t.Context(), "api-9", nil, "true")
	mentions(t, fmt.Sprint(err), "has no instance")
}

func TestASessionAsAnotherUserHasItsInput(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("this test needs root, to change user")
	}
	r := newRig(t)
	spec := service("exec sleep 1000")
	spec.User = "nobody"
	r.run("api-1", spec)
	r.await("api-1", events.InstanceRunning)
	if output, _, err := r.session(t.Context(), "api-1", strings.NewReader("I am "), "sh", "-c", "cat; id -un"); output != "I am nobody\n" || err != nil {
		t.Errorf("got %q, %v", output, err)
	}
}

func TestASessionEndsWithEitherSide(t *testing.T) {
	r := newRig(t)
	r.run("api-1", service("cue never"))
	r.await("api-1", events.InstanceRunning)
	for _, end := range []func(leave func()){func(leave func()) { leave() }, func(func()) { r.whileDown(func() {}) }} {
		ctx, leave := context.WithCancel(t.Context())
		defer leave()
		output, stdout := io.Pipe()
		done := make(chan error)
		go func() {
			_, err := client.Client{Conn: r.conn}.Exec(ctx, client.Exec{Host: hostName, Instance: "api-1", Command: []string{"sh", "-c", "sleep 1000 & echo $!; wait"}, Stdout: stdout})
			done <- err
		}()
		var pid int
		_, err := fmt.Fscanln(output, &pid)
		must(t, err)
		end(leave)
		if err := <-done; err == nil {
			t.Error("a command that was cut short has an exit code")
		}
		bustest.Eventually(t, "the end of process "+strconv.Itoa(pid), func() bool { return gone(pid) })
	}
}
