package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/rig"
)

func TestInstalledBinaryWorksOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	const version = "v0.0.1-test"
	f := rig.New(t)
	f.Drover = install(t, publish(t, version), version)
	wantText(t, f.Run(passed, "version").Stdout(), version)

	up := f.Up(1)
	f.Write("dist/run", `exec puppet serve "$(cat tag)"`)
	f.Write("drover.yaml", "{app: shop, resources: {web: {artifact: dist, command: sh run, ports: {http: {checks: [http: {}]}}}}}")
	for _, tag := range []string{"v1", "v2"} {
		f.Write("dist/tag", tag)
		wantVerdict(t, f.Report(passed, "apply"), events.Passed)
		f.AwaitServing("web " + tag + " local-1")
	}
	up.Signal(syscall.SIGINT).Exits(passed)
	f.AwaitDeserted()
}

// publish commits the checkout as it stands to a new repository, and returns its URL.
func publish(t *testing.T, version string) string {
	t.Helper()
	rig.Need(t, "git")
	repository := t.TempDir()
	env := []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_DIR=" + repository, "GIT_WORK_TREE=" + rig.Source("."), "GIT_INDEX_FILE=" + filepath.Join(repository, "index")}
	run(t, env, "git", "init")
	run(t, env, "git", "add", "--all")
	run(t, env, "git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "--message", version)
	run(t, env, "git", "tag", version)
	return "file://" + repository
}

// install runs `go install` with Drover's git URL turned to the given one. It has
// a module cache of its own, which is filled from the developer's.
func install(t *testing.T, url, version string) string {
	t.Helper()
	dir := t.TempDir()
	run(t, []string{"GOWORK=off"}, "go", "list", "-C", rig.Source("."), "-deps", "./cmd/drover")
	run(t, []string{
		"GOBIN=" + dir, "GOMODCACHE=" + filepath.Join(dir, "modules"),
		"GOPROXY=file://" + filepath.Join(run(t, nil, "go", "env", "GOMODCACHE"), "cache/download"),
		"GONOPROXY=" + rig.Module, "GOSUMDB=off", "GOGC=400",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url." + url + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + rig.Module,
	}, "go", "install", "-trimpath", "-modcacherw", "-ldflags=-s -w", rig.Module+"/cmd/drover@"+version)
	return filepath.Join(dir, "drover")
}

// run runs a tool in an empty folder, and returns what it printed.
func run(t *testing.T, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return strings.TrimSpace(string(output))
}
