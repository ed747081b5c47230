package test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/internal/storage/artifact"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/test/rig"
)

var memoryCap = flag.Int("memory-cap", 0, "have TestLimits try every limit, with this many `MiB` for each process")

// aliasBomb is 600 bytes that stand for 10¹⁰ words.
func aliasBomb() string {
	bomb := "app: shop\nx-0: &a0 [a, a, a, a, a, a, a, a, a, a]\n"
	for n := range 9 {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", n+1, strings.Repeat(fmt.Sprintf("*a%d, ", n), 10))
	}
	return bomb
}

// filled returns head, as much of filler as a manifest has room for, and tail.
func filled(head, filler, tail string) string {
	return head + strings.Repeat(filler, (manifest.MaxSize-len(head)-len(tail))/len(filler)) + tail
}

func resources(count int, each string) string {
	var text strings.Builder
	text.WriteString("app: shop\nresources:\n")
	for n := range count {
		fmt.Fprintf(&text, "  r%d: %s\n", n, each)
	}
	return text.String()
}

// capped starts drover under the kernel's limit on its data, which a Go program
// dies of. The race detector's own memory would not fit.
func capped(t *testing.T, f *rig.Fleet) {
	shell := fmt.Sprintf("#!/bin/sh\nulimit -d %d && exec %s \"$@\"\n", *memoryCap<<10, f.Drover)
	f.Drover = filepath.Join(f.Dir, "capped")
	rig.Check(t, os.WriteFile(f.Drover, []byte(shell), 0o700))
}

// measure runs a command that must end with code and say want, and logs what it took.
func measure(t *testing.T, f *rig.Fleet, name string, code int, want string, args ...string) {
	t.Helper()
	p := f.Start(args...)
	for p.Running() { // A gigabyte may outlast the rig's patience.
		time.Sleep(20 * time.Millisecond)
	}
	wantText(t, p.Exits(code).Output(), want)
	logUse(t, name, p.State())
}

func logUse(t *testing.T, name string, ended *os.ProcessState) {
	t.Helper()
	t.Logf("%-36s %4d MiB %5.1f s of CPU", name, ended.SysUsage().(*syscall.Rusage).Maxrss>>10, (ended.UserTime() + ended.SystemTime()).Seconds())
}

// TestLimits gives each manifest to the command line, and past it to the planner.
// Without -memory-cap it tries only the alias bomb.
func TestLimits(t *testing.T) {
	t.Parallel()
	const idle = "app: shop\nresources: {web: {command: x, replicas: 0}}\n"
	type limit struct{ name, text, refusal string }
	limits := []limit{{"alias bomb", aliasBomb(), "limit of 4 MiB once its aliases are written out"}}
	f := rig.New(t)
	if *memoryCap > 0 {
		capped(t, f)
		limits = append(limits, []limit{
			{"4 MiB and a byte", filled(idle, "#", "") + "#", "limit"},
			{"4 MiB of comment", filled(idle, "#", ""), ""},
			{"4 MiB of keys", filled(idle+"x-a: {", "a,", "}"), "limit of 500,000"},
			{"499,000 keys", idle + "x-a: {" + strings.Repeat("a,", 499_000) + "}", ""},
			{"499,000 list items", idle + "x-a: [" + strings.Repeat("a,", 499_000) + "]", ""},
			{"499,000 open brackets", strings.Repeat("[", 499_000), "limit of 64 levels"},
			{"64 levels", idle + "x-a: " + strings.Repeat("[", 63) + strings.Repeat("]", 63), ""},
			{"2,001 resources", resources(2001, "{command: x}"), "limit of 2,000"},
			{"2,000 resources in 4 MiB", resources(2000, "{replicas: 0, command: "+strings.Repeat("x", 1800)+"}"), ""},
			{"10,001 replicas", resources(1, "{command: x, replicas: 10001}"), "10,000"},
		}...)
	}
	up := f.Up(1)
	js, err := jetstream.New(f.Connect())
	rig.Check(t, err)
	finished := rig.Subscribe[events.ReleaseFinished](f, "drover.release.finished.shop")
	for n, l := range limits {
		code, status := badUsage, events.Rejected
		if l.refusal == "" {
			code, status = passed, events.Passed
		}
		f.Write("drover.yaml", l.text)
		measure(t, f, l.name, code, l.refusal, "validate")

		digest, err := artifact.PutBytes(t.Context(), js, []byte(l.text))
		rig.Check(t, err)
		f.Publish("drover.manifest.changed.shop", fmt.Sprintf(
			`{"specversion": "1.0", "type": "drover.manifest.changed.v1", "source": "/ci", "id": "%d", "data": {"manifest_ref": "sha256:%s"}}`, n, digest))
		if end := finished.Next(); end.Status != status || !strings.Contains(end.Reason, l.refusal) {
			t.Errorf("%s: the release is %s: %s", l.name, end.Status, end.Reason)
		}
	}
	if *memoryCap > 0 {
		tryLargeThings(t, f)
	}
	f.App(rig.Web).Apply(passed, "v1")
	logUse(t, "drover up, through all of that", up.Signal(syscall.SIGTERM).Exits(0).State())
}

// tryLargeThings tries the limits that are not about a manifest's text.
func tryLargeThings(t *testing.T, f *rig.Fleet) {
	f.Write("drover.yaml", resources(1, "{command: x, replicas: 10000}"))
	measure(t, f, "plan of 10,000 replicas", passed, "r0", "plan")

	f.Write("drover.yaml", resources(1, "{kind: job, command: test -s model, artifact: ./model}"))
	f.Write("model", "")
	rig.Check(t, os.Truncate(filepath.Join(f.Dir, "model"), 4<<30+1))
	measure(t, f, "artifact of 4 GiB and a byte", badUsage, "4 GiB", "apply")
	rig.Check(t, os.Truncate(filepath.Join(f.Dir, "model"), int64(*memoryCap+64)<<20))
	measure(t, f, "artifact larger than the cap", passed, "passed", "apply")

	f.Write("drover.yaml", resources(1, `{command: sleep 1000, startup_timeout: 3s, checks: [{exec: {command: "yes"}, timeout: 2s}]}`))
	measure(t, f, "probe that prints without end", failed, "", "apply")
}
