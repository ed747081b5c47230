package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/testkit/dockertest"
	"github.com/drover-fleet/drover/test/rig"
)

// beginExec starts a command that copies its input, and returns once it runs. Calling
// finish ends that input.
func beginExec(t *testing.T, f *rig.Fleet, resource string, command ...string) (p *rig.Process, finish func()) {
	t.Helper()
	stdin, feed, err := os.Pipe()
	rig.Check(t, err)
	defer stdin.Close()
	t.Cleanup(func() { feed.Close() })
	_, err = feed.WriteString("begun\n")
	rig.Check(t, err)
	cmd := exec.Command(f.Drover, append([]string{"exec", resource, "--"}, command...)...)
	cmd.Stdin = stdin
	return f.Exec(cmd).AwaitOutput("begun"), func() { feed.Close() }
}

func TestAReleaseAndACordonWaitForExec(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 1)
	f.Write("dist/notes", "the notes")
	shop := f.App(rig.Web, rig.Routed, "resources: {web: {artifact: dist}}")
	shop.Apply(passed, "v1")

	command, finish := beginExec(t, f, "shop/web", "cat", "-", "notes")
	release := shop.Start("apply", "v2", "--wait-drained").AwaitOutput("`drover exec` is running cat")
	finish()
	wantText(t, command.Exits(0).Stdout(), "the notes")
	release.Exits(passed)

	command, finish = beginExec(t, f, "shop/web", "cat", "-", "notes")
	cordon := f.Start("cordon", "local-1", "--owner", "me", "--wait").AwaitOutput("`drover exec` is running cat")
	finish()
	wantText(t, command.Exits(0).Stdout(), "the notes")
	cordon.Exits(passed)
}

func TestExecInAContainerHoldsItsDrainUntilForced(t *testing.T) {
	t.Parallel()
	engine := dockertest.Connect(t)
	f := rig.Up(t, 1)
	app := f.App(boxed(engine, engine.Image("app", nil)), "resources: {web: {drain: {deadline: 1s}}}")
	app.Apply(passed, "v1")
	command, _ := beginExec(t, f, engine.Name+"/web", dockertest.ActorPath, "cat")
	app.Apply(passed, "v2")

	overdue := func(a planning.Alert) bool {
		return a.Kind == "overdue" && strings.Contains(a.Message, "`drover exec`")
	}
	alerts := f.AwaitStatus("the alert", func(s client.Status) bool { return slices.ContainsFunc(s.Alerts, overdue) }).Alerts
	f.Run(passed, "force", alerts[slices.IndexFunc(alerts, overdue)].Instance)
	wantText(t, command.Exits(failed).Stderr(), "forced")
	awaitContainers(t, engine, 1)
}

func TestADumpThroughExecRestores(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 1)
	programs, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	if len(programs) == 0 {
		t.Skip("this test needs PostgreSQL")
	}
	// The secret is in the data, as a password such as "postgres" is in every dump.
	f.Write("password", "postgres")
	f.App(fmt.Sprintf(`app: shop
version: ${var.tag}
resources:
  db:
    command: %[1]s/initdb --no-sync -A trust data && exec %[1]s/postgres -F -D data -k "" -h 127.0.0.1
    user: nobody
    env: {PGHOST: 127.0.0.1, PGPORT: "${PORT}", PGDATABASE: postgres}
    secrets: {PGPASSWORD: {file: %[2]s/password}}
    ports: {sql: {checks: [{exec: {command: [%[1]s/pg_isready]}}]}}
`, programs[0], f.Dir)).Apply(passed, "v1")
	run := func(stdin, program string, args ...string) string {
		cmd := exec.Command(f.Drover, append([]string{"exec", "shop/db", "--", filepath.Join(programs[0], program)}, args...)...)
		cmd.Stdin = strings.NewReader(stdin)
		return f.Exec(cmd).Exits(0).Stdout()
	}
	run("create table t as select 'postgres' as word from generate_series(1, 1000)", "psql")
	dump := run("", "pg_dump", "-Ft")
	run("drop table t", "psql")
	run(dump, "pg_restore", "-d", "postgres")
	wantText(t, run("select word, count(*) from t group by word", "psql", "-At"), "postgres|1000")
}
