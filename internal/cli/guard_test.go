package cli

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/internal/testkit/redistest"
)

// TestMain is also the drover command of the tests below, which need a process of its
// own to send signals to.
func TestMain(m *testing.M) {
	if os.Getenv("GUARD_PROCESS") != "" {
		os.Exit(Main(os.Args[1:]))
	}
	m.Run()
}

// guardProcess prepares `drover guard ARGS` on instance i1 of h1, with no terminal.
func guardProcess(t *testing.T, redisURL string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], append([]string{"guard"}, args...)...)
	cmd.Env = append(os.Environ(), "GUARD_PROCESS=1", "DROVER_DIR="+t.TempDir(), "DROVER_REDIS="+redisURL, "DROVER_HOST=h1", "DROVER_INSTANCE=i1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

func TestGuardExitCodes(t *testing.T) {
	t.Parallel()
	server, stopped := redistest.Start(t), redistest.Start(t)
	redis := server.Connect()
	stopped.Stop()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "env"), []byte("DROVER_REDIS="+server.URL+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := redis.MSet(t.Context(), "drover:closed:{paused}", 1, "drover:closed:{h1}:old", 1).Err(); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name, unset    string
		args           []string
		code           int
		stdout, stderr string
	}{
		{"streams and code", "", []string{"--", "sh", "-c", "cat; echo oops >&2; exit 7"}, 7, "input", "oops"},
		{"arguments stay text", "", []string{"printf", "%s|", "--host", "$HOME; x"}, 0, "--host|$HOME; x|", ""},
		{"killed", "", []string{"sh", "-c", "kill -KILL $$"}, 137, "", ""},
		{"env file", "DROVER_REDIS", []string{"--dir", dir, "cat"}, 0, "input", ""},
		{"paused", "", []string{"--host", "paused", "cat"}, 75, "", "cordoned or paused"},
		{"cordoned", "", []string{"--instance", "old", "cat"}, 75, "", "old on h1"},
		{"unreachable", "", []string{"--redis", stopped.URL, "cat"}, 4, "", "cannot be reached"},
		{"not found", "", []string{"./no-such-command"}, 127, "", "no-such-command"},
		{"not executable", "", []string{filepath.Join(dir, "env")}, 126, "", "permission denied"},
		{"no command", "", []string{"--"}, 2, "", "needs a command"},
		{"no Redis", "DROVER_REDIS", []string{"cat"}, 2, "", "leases need Redis"},
		{"no host", "DROVER_HOST", []string{"cat"}, 2, "", "--host or DROVER_HOST"},
		{"no instance", "DROVER_INSTANCE", []string{"cat"}, 2, "", "--instance or DROVER_INSTANCE"},
		{"bad host", "", []string{"--host", "a}b", "cat"}, 2, "", "not a valid host name"},
		{"bad URL", "", []string{"--redis", "nonsense", "cat"}, 2, "", "a Redis URL is"},
	} {
		cmd := guardProcess(t, server.URL, c.args...)
		if c.unset != "" {
			cmd.Env = append(cmd.Env, c.unset+"=")
		}
		var stdout, stderr strings.Builder
		cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader("input"), &stdout, &stderr
		err := cmd.Run()
		if cmd.ProcessState.ExitCode() != c.code || stdout.String() != c.stdout ||
			!strings.Contains(stderr.String(), c.stderr) || strings.Contains(stderr.String(), redistest.Password) {
			t.Errorf("%s: %v, stdout %q, stderr %q", c.name, err, &stdout, &stderr)
		}
		if left := redis.Keys(t.Context(), "drover:leases:*").Val(); len(left) > 0 {
			t.Errorf("%s left %v", c.name, left)
		}
	}
}

func TestGuardPassesSignalsAndOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	redis := server.Connect()
	held := func() bool { return redis.ZCard(t.Context(), "drover:leases:{h1}:i1").Val() == 1 }
	cmd := guardProcess(t, server.URL, "sh", "-c", `exec 2>&1
		for s in USR1 TSTP TERM; do trap "echo $s" $s; done; trap 'exit 9' USR2
		echo ready; while kill -0 $PPID; do sleep 0.02; done`)
	output, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewScanner(output)
	expect := func(text string) {
		t.Helper()
		if !lines.Scan() || !strings.Contains(lines.Text(), text) {
			t.Fatalf("got %q, want %q", lines.Text(), text)
		}
	}
	send := func(s os.Signal) {
		t.Helper()
		if err := cmd.Process.Signal(s); err != nil {
			t.Fatal(err)
		}
	}
	expect("ready")
	for name, s := range map[string]os.Signal{"USR1": syscall.SIGUSR1, "TSTP": syscall.SIGTSTP, "TERM": syscall.SIGTERM} {
		send(s)
		expect(name)
	}
	if !held() {
		t.Error("no lease is held")
	}
	server.Stop()
	expect("the lease was not renewed")
	server.Resume()
	bustest.Eventually(t, "the lease to be restored", held)
	send(syscall.SIGUSR2)
	rest, _ := io.ReadAll(output)
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 9 || held() {
		t.Errorf("%v, lease held %v, output %q", err, held(), rest)
	}
}

// startGuarded starts guard on a command that runs until finish is called.
func startGuarded(t *testing.T, redisURL string) (guard *exec.Cmd, finish func()) {
	guard = guardProcess(t, redisURL, "cat")
	input, err := guard.StdinPipe()
	if err == nil {
		err = guard.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = guard.Wait() })
	return guard, func() { input.Close() }
}

func TestALeaseLastsAsLongAsTheCommandWhateverBecomesOfGuard(t *testing.T) {
	t.Parallel()
	for _, harm := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run(harm.String(), func(t *testing.T) {
			t.Parallel()
			const key = "drover:leases:{h1}:i1"
			server := redistest.StartReal(t)
			redis := server.Connect()
			guard, finish := startGuarded(t, server.URL)
			// Guard and its keeper have each connected for a renewal.
			bustest.Eventually(t, "the keeper", func() bool { return strings.Count(redis.ClientList(t.Context()).Val(), "cmd=eval") == 2 })
			if err := errors.Join(guard.Process.Signal(harm), redis.Del(t.Context(), key).Err()); err != nil {
				t.Fatal(err)
			}
			bustest.Eventually(t, "the lease to be restored", func() bool { return redis.ZCard(t.Context(), key).Val() == 1 })
			finish()
			bustest.Eventually(t, "the lease to be released", func() bool { return redis.ZCard(t.Context(), key).Val() == 0 })
		})
	}
}

func TestAReleaseThatFailsOutlivesGuard(t *testing.T) {
	t.Parallel()
	const key = "drover:leases:{h1}:i1"
	server := redistest.StartReal(t)
	redis := server.Connect()
	guard, finish := startGuarded(t, server.URL)
	bustest.Eventually(t, "the lease", func() bool { return redis.ZCard(t.Context(), key).Val() == 1 })
	if err := errors.Join(redis.Persist(t.Context(), key).Err(), redis.Save(t.Context()).Err()); err != nil {
		t.Fatal(err)
	}
	server.Stop()
	finish()
	_ = guard.Wait() // Its exit code is not the point.
	server.Resume()
	bustest.Eventually(t, "the lease to be released", func() bool {
		held, err := redis.ZCard(t.Context(), key).Result()
		return err == nil && held == 0
	})
}
