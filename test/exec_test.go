package test

import (
	"os"
	"os/exec"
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

	overdue := func(a planning.Alert) bool { return a.Kind == "overdue" && strings.Contains(a.Message, "`drover exec`") }
	alerts := f.AwaitStatus("the alert", func(s client.Status) bool { return slices.ContainsFunc(s.Alerts, overdue) }).Alerts
	f.Run(passed, "force", alerts[slices.IndexFunc(alerts, overdue)].Instance)
	wantText(t, command.Exits(failed).Stderr(), "forced")
	awaitContainers(t, engine, 1)
}
