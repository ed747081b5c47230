package driver

import (
	"context"
	"io"
	"strings"
	"sync"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/text/plain"
	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/redact"
)

// maxCapture is how much of a command's output [Capture] keeps.
const maxCapture = 64 << 10

// Streams are a command's standard input, output and error.
type Streams struct {
	// Stdin may be nil. A read of it may outlast the command.
	Stdin io.Reader
	// Stdout and Stderr may be written at the same time.
	Stdout, Stderr io.Writer
}

// Masked is [Driver.Exec] with the instance's secrets masked in the output, which
// then comes a line at a time. Errors of the writers are theirs to act on.
func Masked(ctx context.Context, d Driver, in Instance, command manifest.Command, streams Streams) (exitCode int, err error) {
	if len(in.Secrets) == 0 {
		return d.Exec(ctx, in, command, streams)
	}
	mask := func(w io.Writer) *redact.Writer {
		return redact.NewWriter(in.Secrets, func(text string) { _, _ = io.WriteString(w, text) })
	}
	stdout, stderr := mask(streams.Stdout), mask(streams.Stderr)
	// A command that was cut short may have stopped in the middle of a secret.
	if exitCode, err = d.Exec(ctx, in, command, Streams{streams.Stdin, stdout, stderr}); err == nil {
		stdout.Flush()
		stderr.Flush()
	}
	return exitCode, err
}

// Capture runs a command with no input, and returns the beginning of its output.
func Capture(ctx context.Context, d Driver, in Instance, command manifest.Command) (protocol.ExecReply, error) {
	var output capture
	code, err := Masked(ctx, d, in, command, Streams{Stdout: &output, Stderr: &output})
	if err != nil {
		return protocol.ExecReply{}, err
	}
	return protocol.ExecReply{ExitCode: code, Output: plain.Clip(output.text.String(), maxCapture)}, nil
}

type capture struct {
	mu   sync.Mutex
	text strings.Builder
}

func (c *capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.text.Len() <= maxCapture {
		c.text.Write(p)
	}
	return len(p), nil
}
