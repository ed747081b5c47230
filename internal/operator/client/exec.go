package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/protocol"
)

// An Exec is a command to run in an instance.
type Exec struct {
	Host, Instance string
	Command        []string
	// Stdin may be nil. A read of it may still be under way when Exec returns.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Exec runs a command and returns its exit code. The command is killed if ctx
// ends, or if the host loses touch with this client.
func (c Client) Exec(ctx context.Context, e Exec) (int, error) {
	s := session{nc: c.NATS, host: e.Host, id: rand.Text()}
	// No request is repeated, so output that an outage swallowed would go unnoticed.
	ctx, disconnect := c.WhileConnected(ctx)
	defer disconnect()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	// If this is lost, the host ends the command when the heartbeats stop.
	defer s.tell(context.WithoutCancel(ctx), protocol.SessionRequest{Step: protocol.StepClose}, closeTimeout) //nolint:errcheck // See above.
	if err := s.tell(ctx, protocol.SessionRequest{Step: protocol.StepOpen, Instance: e.Instance, Command: e.Command}, protocol.SessionPatience); err != nil {
		return 0, err
	}
	go func() { cancel(s.beat(ctx)) }()
	go func() {
		if err := s.feed(ctx, e.Stdin); err != nil {
			cancel(err)
		}
	}()
	for {
		reply, err := s.ask(ctx, protocol.SessionRequest{Step: protocol.StepRead})
		switch {
		case err != nil:
		case reply.Error != "":
			err = protocol.Conflict.Errorf("%s", reply.Error)
		case reply.Done:
			return reply.ExitCode, nil
		case reply.Stderr:
			_, err = e.Stderr.Write(reply.Output)
		default:
			_, err = e.Stdout.Write(reply.Output)
		}
		if err != nil {
			return 0, err
		}
	}
}

// closeTimeout is how long a caller that is leaving waits for the host.
const closeTimeout = 2 * time.Second

// A session is the caller's end of one command.
type session struct {
	nc       *nats.Conn
	host, id string
}

func (s session) ask(ctx context.Context, request protocol.SessionRequest) (protocol.SessionReply, error) {
	request.Session = s.id
	reply, err := bus.Call[protocol.SessionReply](ctx, s.nc, bus.SubjectSession(s.host), request)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		err = fmt.Errorf("the provisioner of host %s is not running", s.host)
	case err != nil && ctx.Err() != nil:
		err = context.Cause(ctx)
	}
	return reply, err
}

// tell sends a request that the host answers at once.
func (s session) tell(ctx context.Context, request protocol.SessionRequest, timeout time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("host %s did not answer within %s", s.host, timeout))
	defer cancel()
	_, err := s.ask(ctx, request)
	return err
}

// beat sends heartbeats, which keep the command alive, until one fails.
func (s session) beat(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(protocol.SessionBeat):
		}
		if err := s.tell(ctx, protocol.SessionRequest{Step: protocol.StepBeat}, protocol.SessionPatience); err != nil {
			return err
		}
	}
}

// feed sends the command its input. Input that cannot be read to its end is an
// error, so that the command does not mistake truncated input for all of it.
func (s session) feed(ctx context.Context, stdin io.Reader) error {
	for chunk := make([]byte, protocol.SessionChunk); stdin != nil; {
		n, readErr := stdin.Read(chunk)
		if n > 0 {
			_, err := s.ask(ctx, protocol.SessionRequest{Step: protocol.StepWrite, Stdin: chunk[:n]})
			if protocol.Refused(err) {
				return nil // The command has ended, or has closed its input.
			} else if err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			break
		} else if readErr != nil {
			return fmt.Errorf("reading standard input: %w", readErr)
		}
	}
	return s.tell(ctx, protocol.SessionRequest{Step: protocol.StepEOF}, protocol.SessionPatience)
}
