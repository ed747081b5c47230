package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const hosts = 3

// upArgs pick free ports, to keep clear of a fleet that is already running.
var upArgs = []string{"up", "--hosts", strconv.Itoa(hosts), "--nats-addr", "127.0.0.1:0", "--api-addr", "127.0.0.1:0", "--gateway-addr", "127.0.0.1:0"}

// A fleet is a `drover up` with a temporary data folder.
type fleet struct {
	drover, dir string
	// up is the latest `drover up` that became ready.
	up *server
	// gateway is its gateway's URL.
	gateway string
}

type server struct {
	cmd    *exec.Cmd
	output bytes.Buffer
	exited chan struct{}
}

func newFleet(drover string) (*fleet, error) {
	dir, err := os.MkdirTemp("", "drover-demo-")
	return &fleet{drover: drover, dir: dir}, err
}

// command returns a drover command that can reach this fleet and no other.
func (f *fleet) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, f.drover, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "DROVER_") })
	cmd.Env = append(cmd.Env, "DROVER_DIR="+f.dir)
	return cmd
}

// start starts `drover up` and waits until it is ready.
func (f *fleet) start(ctx context.Context) error {
	// The env file is the sign of that, and a crash leaves an old one behind.
	env := filepath.Join(f.dir, "env")
	if err := os.RemoveAll(env); err != nil {
		return err
	}
	up := &server{cmd: f.command(context.WithoutCancel(ctx), upArgs...), exited: make(chan struct{})}
	up.cmd.Stdout, up.cmd.Stderr = &up.output, &up.output
	// In a group of its own, it hears no Ctrl-C but the one from stop. A second
	// would tell it to leave the instances running.
	up.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := up.cmd.Start(); err != nil {
		return err
	}
	go func() {
		defer close(up.exited)
		_ = up.cmd.Wait() // The outcome is read from ProcessState.
	}()
	for {
		select {
		case <-up.exited:
			return up.failure()
		case <-ctx.Done():
			up.kill()
			return context.Cause(ctx)
		case <-time.After(20 * time.Millisecond):
			if settings, err := os.ReadFile(env); err == nil {
				_, rest, _ := strings.Cut(string(settings), "DROVER_GATEWAY=")
				f.gateway, _, _ = strings.Cut(rest, "\n")
				f.up = up
				return nil
			}
		}
	}
}

// close stops the instances and the fleet, and removes the data folder.
func (f *fleet) close() error {
	if f.up != nil && f.up.stop() != nil {
		// Instances outlive a `drover up` that has died. A new one adopts them,
		// and so can stop them.
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		err := f.start(ctx)
		if err == nil {
			err = f.up.stop()
		}
		if err != nil {
			return fmt.Errorf("%w\ninstances may still be running; to stop them, run `drover up --hosts %d --dir %s` and press Ctrl-C", err, hosts, f.dir)
		}
	}
	return os.RemoveAll(f.dir)
}

// stop presses Ctrl-C, on which `drover up` stops its instances and exits.
func (s *server) stop() error {
	err := s.cmd.Process.Signal(os.Interrupt)
	select {
	case <-s.exited:
	case <-time.After(time.Minute):
		s.kill()
	}
	if err != nil || !s.cmd.ProcessState.Success() {
		return errors.Join(s.failure(), err)
	}
	return nil
}

func (s *server) kill() {
	_ = s.cmd.Process.Kill() // It may have just exited.
	<-s.exited
}

func (s *server) failure() error {
	return fmt.Errorf("drover up ended with %s:\n%s", s.cmd.ProcessState, &s.output)
}
