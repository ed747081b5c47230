package test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/testkit/dockertest"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/test/rig"
)

// definition has three groups, whose ids are not in the order in which they run. Each
// op exits at once unless those before it have done their part.
const definition = `{
  "version": "0.1",
  "type": "container",
  "global": {"image": %q, "entrypoint": %q, "variables": {"FILE": "/store/model"}},
  "ops": [
    {"type": "container/create-volume", "id": "volume", "args": {"name": "store"}},
    {"type": "container/run", "id": "prepare", "execution": {"group": "first"}, "args": {
      "cmd": ["touch=%%%%global.variables.FILE%%%%"],
      "volumes": [{"name": "store", "dest": "/store"}]}},
    {"type": "container/run", "id": "model:1b", "execution": {"group": "second"}, "args": {
      "cmd": ["show=/data/model", "serve=$HUB_TOKEN", "await=15"],
      "env": {"HUB_TOKEN": "from-the-file"},
      "volumes": [{"name": "store", "dest": "/data"}],
      "expose": [{"port": 9000, "health_checks": [{"type": "http", "method": "GET", "path": "/", "expected_status": 200, "continuous": true}]}]}},
    {"type": "container/run", "id": "front", "execution": {"group": "second", "depends_on": ["model:1b"]}, "args": {
      "cmd": ["get=http://%%%%ops.model:1b.host%%%%:9000", "serve=front", "await=15"],
      "expose": [{"port": 80, "health_checks": [{"type": "http", "method": "POST", "path": "/ask", "body": "{}", "expected_status": 200}]}]}},
    {"type": "container/run", "id": "ask", "execution": {"group": "third"}, "args": {"cmd": ["get=http://front"]}}
  ]
}`

func TestImportedNosanaDefinitionRuns(t *testing.T) {
	t.Parallel()
	engine := dockertest.Connect(t)
	image := engine.Image("app", nil)
	f := rig.New(t)
	f.Setenv("HUB_TOKEN", "from-the-host")
	f.Up(1)
	f.Write("job.json", fmt.Sprintf(definition, image, dockertest.ActorPath))
	p := f.Run(passed, "import", "job.json", "--app", engine.Name)
	wantText(t, p.Stderr(), "warning: job.json:12: ops[2].args.env.HUB_TOKEN: a credential is not copied")
	f.Write("drover.yaml", p.Stdout())
	f.Run(passed, "validate")

	health := rig.Subscribe[events.HealthChanged](f, "drover.health.changed.>")
	wantVerdict(t, f.Report(passed, "apply"), events.Passed)
	// A service that had lost its checks would be unchecked.
	var checked []string
	for len(checked) < 2 {
		if change := health.Next(); change.To != events.Starting && change.Port != "" {
			checked = append(checked, change.Resource+" "+string(change.To))
		}
	}
	wantList(t, "health", checked, "model-1b healthy", "front healthy")
	for resource, text := range map[string]string{"model-1b": "touched", "front": "from-the-host", "ask": "front"} {
		wantText(t, f.Run(passed, "logs", engine.Name+"/"+resource).Stdout(), text+"\n")
	}
}

func TestImportCommand(t *testing.T) {
	t.Parallel()
	f := rig.New(t)
	f.Write(".env", "TAG=7\n")
	cmd := exec.Command(f.Drover, "import", "-", "--json")
	cmd.Stdin = strings.NewReader("name: shop\nservices: {web: {image: 'web:${TAG}', restart: always, tty: true}}")
	result := rig.JSON[struct {
		Format   string
		Manifest struct {
			Resources map[string]struct{ Image string }
		}
		Warnings manifest.Faults
	}](f.Exec(cmd).Exits(passed))
	wantList(t, "the result", []string{result.Format, result.Manifest.Resources["web"].Image}, "compose", "web:7")
	wantText(t, result.Warnings.Error(), "stdin:2: services.web.tty: not carried over")

	f.Write("flash.json", `{"resources": {}}`)
	p := f.Run(badUsage, "import", "flash.json")
	wantList(t, "standard output", []string{p.Stdout()}, "")
	wantText(t, p.Stderr(), "flash.json:1: resources: is empty")
	wantText(t, f.Run(badUsage, "import", "absent.json").Stderr(), "absent.json")
	wantText(t, f.Run(badUsage, "import", "flash.json", "--app", "a b").Stderr(), `"a b"`)
}
