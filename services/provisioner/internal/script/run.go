package script

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/drover-fleet/drover/services/provisioner/internal/cache"
	"github.com/drover-fleet/drover/services/provisioner/internal/pgroup"
	"github.com/drover-fleet/drover/services/provisioner/internal/process"
	"github.com/drover-fleet/drover/services/provisioner/internal/redact"
	"github.com/drover-fleet/drover/services/provisioner/internal/remote"
)

// Each run has a folder, which holds a fresh copy of the bundle and the identity
// of the script's process group.
const (
	workFolder = "work"
	groupFile  = "group.json"
)

const (
	// gate holds a script back until its group is on record. If the provisioner
	// dies first, the read fails and nothing runs.
	gate = `read -r _ && exec "$0" </dev/null`
	// markVariable tells the processes of one run from all others.
	markVariable = "DROVER_SCRIPT_RUN"
	// maxOutput bounds what is kept of standard output.
	maxOutput = 1 << 20
	// lastOutput bounds the wait for a pipe that something the script started holds open.
	lastOutput = time.Second
	// killed is the exit code of a process that a signal ended.
	killed = -1
)

// A Driver implements [remote.Driver].
type Driver struct {
	dir       string
	artifacts *cache.Cache
}

// Open returns a driver that works in dir. It kills the scripts that an earlier
// provisioner left running there: nobody would hear their answers, and one that went on
// could make a server after the search for it had ended.
func Open(dir string, artifacts *cache.Cache) (*Driver, error) {
	left, _ := filepath.Glob(filepath.Join(dir, "*", groupFile))
	for _, path := range left {
		var r running
		if text, err := os.ReadFile(path); err == nil && json.Unmarshal(text, &r) == nil {
			if err := r.kill(); err != nil {
				return nil, err
			}
		}
	}
	_ = os.RemoveAll(dir) // What a dying script still writes there goes next time.
	return &Driver{dir, artifacts}, os.MkdirAll(dir, 0o700)
}

func (d *Driver) unpack(ctx context.Context, r remote.Request) (dir string, err error) {
	if dir, err = os.MkdirTemp(d.dir, ""); err != nil {
		return "", err
	}
	if err := d.artifacts.Unpack(ctx, r.Spec.Artifact, filepath.Join(dir, workFolder)); err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	// A child that was forked meanwhile has the files open for writing until its
	// exec, and Linux runs no such file. This waits for those children.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return dir, nil
}

// run runs a script, and returns its answer, even if it fails. All else that it
// prints goes to the log.
func (d *Driver) run(ctx context.Context, r remote.Request, operation, script string) ([]byte, error) {
	dir, err := d.unpack(ctx, r)
	if err != nil {
		return nil, remote.NotSubmitted(err, 0)
	}
	defer os.RemoveAll(dir)
	timeout := r.Spec.Script.Timeout
	ctx, cancel := context.WithTimeoutCause(ctx, timeout.Std(), fmt.Errorf("%s did not finish within %s, and was killed", operation, timeout))
	defer cancel()

	var stdout, remarks tail
	stderr := redact.NewWriter(r.Secrets, func(text string) { _, _ = io.WriteString(io.MultiWriter(&remarks, r.Log), text) })
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", gate, "./"+script)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = filepath.Join(dir, workFolder), environment(r, operation), &stdout, stderr
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, lastOutput
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	var started running
	// A create or an update may start the very thing that it makes.
	if operation != "create" && operation != "update" {
		started.Mark = markVariable + "=" + rand.Text()
		cmd.Env = append(cmd.Env, started.Mark)
		defer started.kill() //nolint:errcheck // The answer holds even if something is left.
	}
	if err := started.start(cmd, filepath.Join(dir, groupFile)); err != nil {
		return nil, remote.NotSubmitted(fmt.Errorf("cannot run %s: %w", operation, err), 0)
	}
	err = cmd.Wait()
	if stderr.Flush(); len(remarks.text) > 0 && !bytes.HasSuffix(remarks.text, []byte("\n")) {
		fmt.Fprintln(r.Log)
	}
	otherOutput, answer := splitAnswer(stdout.text)
	if len(bytes.TrimSpace(otherOutput)) > 0 {
		fmt.Fprintf(r.Log, "%s\n", bytes.TrimSuffix(otherOutput, []byte("\n")))
	}
	if cmd.ProcessState == nil || !cmd.ProcessState.Exited() && ctx.Err() != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	var lastLine string
	if text := strings.TrimSpace(string(remarks.text)); text != "" {
		lastLine = ": " + text[strings.LastIndexByte(text, '\n')+1:]
	}
	switch code := cmd.ProcessState.ExitCode(); code {
	case 0:
		return answer, nil
	case exitTryAgain:
		return nil, remote.NotSubmitted(fmt.Errorf("%s asks to be tried again%s", operation, lastLine), 0)
	case killed:
		answer = nil // It was killed, so its last line may not be its final answer.
		fallthrough
	default:
		return answer, fmt.Errorf("%s ended with %s%s", operation, cmd.ProcessState, lastLine)
	}
}

// A running script is known by its process group.
type running struct {
	pgroup.Group
	// Mark is a variable that whatever comes of the script inherits. It is empty if
	// that may outlive the script.
	Mark string `json:"mark,omitempty"`
}

func (r *running) kill() error {
	if r.Mark == "" {
		return r.Signal(syscall.SIGKILL)
	}
	return pgroup.Kill(func() []pgroup.Process {
		return r.Members(func(p pgroup.Process) bool { return slices.Contains(p.Env(), r.Mark) })
	})
}

// start lets cmd through its gate once its group is on record. After an error the
// script has not run.
func (r *running) start(cmd *exec.Cmd, record string) error {
	open, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	r.Group, err = pgroup.Of(cmd.Process.Pid)
	if err == nil {
		text, _ := json.Marshal(r) //nolint:errchkjson // It holds only numbers and text.
		err = os.WriteFile(record, text, 0o600)
	}
	if err == nil {
		_, err = io.WriteString(open, "\n")
	}
	if open.Close(); err != nil {
		_ = cmd.Wait() // It ends at the gate.
	}
	return err
}

func environment(r remote.Request, operation string) (list []string) {
	env := process.Inherited()
	maps.Copy(env, r.Env)
	maps.Copy(env, r.Secrets)
	env["DROVER_ID"], env["DROVER_OPERATION"] = r.ID, operation
	for name, value := range env {
		list = append(list, name+"="+value)
	}
	return list
}

// A tail keeps the end of what is written to it. It drops whole lines, so that
// what is left never begins in the middle of a secret.
type tail struct {
	text []byte
	// midLine is true while the rest of a line is being dropped.
	midLine bool
}

func (t *tail) Write(p []byte) (int, error) {
	if t.text = append(t.text, p...); len(t.text) > maxOutput {
		t.text, t.midLine = t.text[maxOutput/2:], true
	}
	if t.midLine {
		_, rest, ended := bytes.Cut(t.text, []byte("\n"))
		t.text, t.midLine = rest, !ended
	}
	return len(p), nil
}
