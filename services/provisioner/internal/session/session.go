// Package session is the host's half of `drover exec`: it runs commands for callers
// who send their input and fetch their output one request at a time.
//
// The host only ever answers, so its credentials need reach no caller's subject,
// and a slow reader holds a command back instead of filling a buffer.
package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
)

const maxSessions = 64

var errAbandoned = errors.New("the caller went away")

// A Table holds the sessions of one host.
type Table struct {
	// Run runs the command that a request opens, and kills it when ctx ends.
	Run func(ctx context.Context, open protocol.SessionRequest, streams driver.Streams) (exitCode int, err error)
	// Patience is how long a session outlives its caller's last request.
	Patience time.Duration

	running  sync.WaitGroup
	mu       sync.Mutex
	sessions map[string]*session
}

type session struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	stdin    *io.PipeWriter
	// replies carries the output in order, and then the outcome.
	replies chan protocol.SessionReply
}

// Answer takes one step of a session, which ends with the ctx that opened it.
func (t *Table) Answer(ctx context.Context, request protocol.SessionRequest) (reply protocol.SessionReply, err error) {
	if request.Step == protocol.StepOpen {
		return reply, t.open(ctx, request)
	}
	t.mu.Lock()
	s := t.sessions[request.Session]
	t.mu.Unlock()
	if s == nil {
		return reply, errors.New("the host no longer has this command: it lost touch with the caller, or was restarted")
	}
	s.watchdog.Reset(t.Patience)
	switch request.Step {
	case protocol.StepBeat:
	case protocol.StepWrite:
		_, err = s.stdin.Write(request.Stdin)
	case protocol.StepEOF:
		err = s.stdin.Close()
	case protocol.StepRead:
		select {
		case reply = <-s.replies:
		case <-s.ctx.Done():
			err = context.Cause(s.ctx)
		}
	case protocol.StepClose:
		s.cancel(errAbandoned)
	default:
		err = fmt.Errorf("this host's version of Drover has no step %.80q", request.Step)
	}
	return reply, err
}

func (t *Table) open(ctx context.Context, request protocol.SessionRequest) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case len(request.Command) == 0:
		return errors.New("there is no command to run")
	case t.sessions[request.Session] != nil:
		return errors.New("that session is open already")
	case len(t.sessions) == maxSessions:
		return fmt.Errorf("the host is running %d commands already, which is the limit", maxSessions)
	case t.sessions == nil:
		t.sessions = map[string]*session{}
	}
	stdin, feed := io.Pipe()
	s := &session{stdin: feed, replies: make(chan protocol.SessionReply)}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.watchdog = time.AfterFunc(t.Patience, func() { s.cancel(errAbandoned) })
	t.sessions[request.Session] = s
	t.running.Go(func() {
		code, err := t.Run(s.ctx, request, driver.Streams{Stdin: stdin, Stdout: output{s, false}, Stderr: output{s, true}})
		stdin.Close()
		outcome := protocol.SessionReply{Done: true, ExitCode: code}
		if err != nil {
			outcome.Error = err.Error()
		}
		_ = s.send(outcome) // It fails only if the caller has gone.
		// The caller closes it, so that none of its requests finds it gone.
		<-s.ctx.Done()
		s.watchdog.Stop()
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.sessions, request.Session)
	})
	return nil
}

// Wait returns once every session has ended.
func (t *Table) Wait() { t.running.Wait() }

func (s *session) send(reply protocol.SessionReply) error {
	select {
	case s.replies <- reply:
		return nil
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
}

// An output is a command's stdout or stderr. Its writes wait for the caller.
type output struct {
	*session
	stderr bool
}

func (o output) Write(p []byte) (int, error) {
	for chunk := range slices.Chunk(slices.Clone(p), protocol.SessionChunk) {
		if err := o.send(protocol.SessionReply{Output: chunk, Stderr: o.stderr}); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}
