// Package session is the host's half of `drover exec`: it runs commands for callers
// who send their input and fetch their output one request at a time.
//
// The host only ever answers, so its credentials need reach no caller's subject,
// and a slow reader holds a command back instead of filling a buffer.
package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/text/plain"
	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
)

const (
	maxSessions = 64
	// maxProgram bounds the name that a command is reported under.
	maxProgram = 64
)

var errAbandoned = errors.New("the caller went away")

// A Table holds the sessions of one host.
type Table struct {
	// Run runs the command that a request opens, and kills it when ctx ends.
	Run func(ctx context.Context, open protocol.SessionRequest, streams driver.Streams) (exitCode int, err error)
	// Changed is called after a command has begun or ended in an instance.
	Changed func(instance string)
	// Patience is how long a session outlives its caller's last request.
	Patience time.Duration

	running  sync.WaitGroup
	mu       sync.Mutex
	sessions map[string]*session
}

type session struct {
	instance, program string
	// kill ends the command and leaves the session, through which its caller learns why.
	// It is nil once the command has ended. The table's lock guards it.
	kill context.CancelCauseFunc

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
	s := &session{
		instance: request.Instance, program: plain.Clip(path.Base(request.Command[0]), maxProgram),
		stdin: feed, replies: make(chan protocol.SessionReply),
	}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	ctx, s.kill = context.WithCancelCause(s.ctx)
	s.watchdog = time.AfterFunc(t.Patience, func() { s.cancel(errAbandoned) })
	t.sessions[request.Session] = s
	t.running.Go(func() {
		t.Changed(s.instance)
		code, err := t.Run(ctx, request, driver.Streams{Stdin: stdin, Stdout: output{ctx, s, false}, Stderr: output{ctx, s, true}})
		// A command that was killed may have exited with output that it could not send.
		err = cmp.Or(err, context.Cause(ctx))
		stdin.Close()
		t.mu.Lock()
		s.kill = nil
		t.mu.Unlock()
		t.Changed(s.instance)
		outcome := protocol.SessionReply{Done: true, ExitCode: code}
		if err != nil {
			outcome.Error = err.Error()
		}
		_ = s.send(s.ctx, outcome) // It fails only if the caller has gone.
		// The caller closes it, so that none of its requests finds it gone.
		<-s.ctx.Done()
		s.watchdog.Stop()
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.sessions, request.Session)
	})
	return nil
}

// Programs names the commands that run in an instance, in order.
func (t *Table) Programs(instance string) (programs []string) {
	t.each(instance, func(s *session) { programs = append(programs, s.program) })
	slices.Sort(programs)
	return programs
}

// Kill kills the commands that run in an instance, and tells their callers the cause.
func (t *Table) Kill(instance string, cause error) {
	t.each(instance, func(s *session) { s.kill(cause) })
}

func (t *Table) each(instance string, visit func(*session)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.sessions {
		if s.instance == instance && s.kill != nil {
			visit(s)
		}
	}
}

// Wait returns once every session has ended.
func (t *Table) Wait() { t.running.Wait() }

func (s *session) send(ctx context.Context, reply protocol.SessionReply) error {
	select {
	case s.replies <- reply:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// An output is a command's stdout or stderr. Its writes wait for the caller, until
// the command is killed.
type output struct {
	command context.Context
	session *session
	stderr  bool
}

func (o output) Write(p []byte) (int, error) {
	for chunk := range slices.Chunk(slices.Clone(p), protocol.SessionChunk) {
		if err := o.session.send(o.command, protocol.SessionReply{Output: chunk, Stderr: o.stderr}); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}
