package test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/testkit/dockertest"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/rig"
)

// cloudScript is all four scripts of a cloud whose servers are files in
// $HOME/cloud, each of which holds a mark and a size. A file named RESOURCE.CUE
// makes it misbehave.
const cloudScript = `#!/bin/sh
cd "$HOME/cloud" || exit
cued() { [ -e "../$DROVER_RESOURCE.$1" ]; }
stall() { if cued "$1"; then : >"../$DROVER_RESOURCE.stalled"; while cued "$1"; do sleep 0.1; done; fi; }
[ "$DROVER_OPERATION" = observe ] || echo "$DROVER_OPERATION $DROVER_RESOURCE $SIZE" >>../calls
case $DROVER_OPERATION in
create)
	echo "signing in with $TOKEN" >&2
	if cued refuse; then echo '{"state": "absent", "reason": "over quota"}'; exit 1; fi
	stall before
	if cued lose-request; then exit 1; fi
	echo "$DROVER_MARK $SIZE" >"$DROVER_RESOURCE-$$"
	stall after
	if cued lose-answer; then exit 1; fi
	echo "{\"id\": \"$DROVER_RESOURCE-$$\"}" ;;
observe)
	if [ -n "$DROVER_ID" ]; then stall observe; elif cued unlisted; then DROVER_ID=none; else stall search; fi
	id=${DROVER_ID:-$(grep -ls "$DROVER_MARK" *)}
	if [ ! -e "$id" ] || [ "$SIZE" = elsewhere ]; then echo '{"state": "absent"}'; exit; fi
	read -r mark size <"$id"
	if [ "$size" = broken ]; then state=unhealthy; else state=running; fi
	if cued busy; then busy=2; else busy=0; fi
	echo "{\"id\": \"$id\", \"mark\": \"$mark\", \"state\": \"$state\", \"busy\": $busy,
		\"outputs\": {\"url\": \"http://$id.test/\", \"size\": \"$size\", \"echo\": \"$TOKEN\"}}" ;;
update) echo "$DROVER_MARK $SIZE" >"$DROVER_ID"; [ "$SIZE" != broken ] ;;
destroy) if cued locked; then echo "it is locked" >&2; exit 1; fi; rm "$DROVER_ID" ;;
esac
`

// A cloud is a fleet that has cloudScript.
type cloud struct {
	*rig.Fleet
	t *testing.T
}

func newCloud(t *testing.T) cloud {
	f := rig.New(t)
	f.Setenv("CLOUD_TOKEN", "hunter2-token")
	f.Write("cloud/.keep", "")
	f.Write("calls", "")
	f.Write("cloud.sh", cloudScript)
	return cloud{f, t}
}

// cloudServers returns a manifest of servers whose size is the tag.
func cloudServers(names ...string) string {
	text := "app: infra\nvars: {tag: small}\nresources:\n"
	for _, name := range names {
		text += "  " + name + `:
    script: {create: cloud.sh, observe: cloud.sh, update: cloud.sh, destroy: cloud.sh}
    env: {SIZE: "${var.tag}"}
    secrets: {TOKEN: {env: CLOUD_TOKEN}}
`
	}
	return text
}

func (c cloud) lift(cues ...string) {
	for _, cue := range cues {
		rig.Check(c.t, os.Remove(filepath.Join(c.Dir, cue)))
	}
}

func (c cloud) glob(pattern string) (names []string) {
	paths, _ := filepath.Glob(filepath.Join(c.Dir, pattern))
	for _, path := range paths {
		names = append(names, filepath.Base(path))
	}
	return names
}

// wantCalls checks the calls that changed something since it was last used.
func (c cloud) wantCalls(want ...string) {
	c.t.Helper()
	wantSet(c.t, "calls", strings.FieldsFunc(c.Read("calls"), func(r rune) bool { return r == '\n' }), want...)
	c.Write("calls", "")
}

func (c cloud) awaitAlert(kind, resource string, parts ...string) (alert planning.Alert) {
	c.t.Helper()
	c.AwaitStatus(fmt.Sprintf("%s to have an alert %s %q", resource, kind, parts), func(s client.Status) bool {
		return slices.ContainsFunc(s.Alerts, func(a planning.Alert) bool {
			alert = a
			lacks := func(part string) bool { return !strings.Contains(a.Message, part) }
			return a.Kind == kind && strings.HasPrefix(a.Instance, resource+"-") && !slices.ContainsFunc(parts, lacks)
		})
	})
	return alert
}

func TestScriptsMakeUpdateAndDeleteServers(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	up := c.Up(1, "--remote-interval", "1s")
	infra := c.App(cloudServers("db", "cache"), `
resources:
  web:
    command: [sh, -c, 'echo "$0" >>"$HOME/seen"; exec sleep 600', "${resources.db.outputs.url} ${resources.db.outputs.size}"]
    depends_on: [db]
    min_uptime: 100ms
verify: [{name: sized, exec: {resource: db, command: 'test "$DROVER_OUTPUT_SIZE" = "$SIZE"'}}]`)

	missing := c.App(cloudServers("db"), "resources: {db: {script: {destroy: gone.sh}}}")
	wantText(t, missing.Start("apply", "small").Exits(badUsage).Stderr(), "resources.db.script.destroy", "gone.sh")
	wantText(t, infra.Start("plan", "small").Exits(passed).Stdout(), "create db with the script driver")
	infra.Apply(passed, "small", "--only", "2")
	c.wantCalls("create cache small")

	first := infra.Apply(passed, "small")
	c.wantCalls("create db small")
	id := c.glob("cloud/db-*")[0]
	url := "http://" + id + ".test/"
	wantText(t, c.Run(passed, "status").Stdout(), url)
	wantText(t, first.Markdown(), url, "sha256:"+first.Bundles()[0].SHA256)

	infra.Apply(passed, "large")
	c.wantCalls("update db large", "update cache large")
	rig.Await(t, "web to be started with the new outputs", func() bool { return c.Read("seen") == url+" small\n"+url+" large\n" })

	// The first release's bundle is as it was frozen, whatever has become of the file.
	c.Write("cloud.sh", "edited")
	wantText(t, c.Run(passed, "bundle", first.Release, "db").Stdout(), cloudScript, `"SIZE": "small"`)
	c.Run(passed, "bundle", first.Release, "db", "-o", "db.tar.gz", "--token", c.Setting("DROVER_TOKEN"))
	wantList(t, "checksum", []string{fmt.Sprintf("%x", sha256.Sum256([]byte(c.Read("db.tar.gz"))))}, first.Bundles()[0].SHA256)
	c.Write("cloud.sh", cloudScript)

	bad := infra.Apply(failed, "broken", "--only", "db")
	if wantVerdict(t, bad, events.Failed, "could not update it", "exit status 1"); !bad.RolledBack {
		t.Error("it was not rolled back")
	}
	c.wantCalls("update db broken", "update db broken", "update db broken", "update db large")
	wantVerdict(t, infra.Apply(failed, "elsewhere", "--only", "db"), events.Failed, "only its earlier variables find "+id)
	c.wantCalls("update db large")
	wantList(t, "servers", c.glob("cloud/db-*"), id)

	// One that another has deleted is made again only when that is asked for.
	c.lift("cloud/" + c.glob("cloud/cache-*")[0])
	c.awaitAlert("unhealthy", "cache", "has gone")
	c.wantCalls()
	again := infra.Apply(passed, "large")
	c.wantCalls("create cache large")

	logs := c.Run(passed, "logs", "infra/cache").Stdout()
	all := c.Run(passed, "events", "--since", "all", "--json").Stdout()
	wantText(t, logs, "signing in with ***")
	wantText(t, all, `"url":"`+url+`","from":"starting","to":"healthy"`, `"echo":"***"`)
	if strings.Contains(logs+all+up.Output()+again.Markdown(), "hunter2") {
		t.Error("the secret got out")
	}

	c.Write("db.busy", "")
	destroy := c.Start("destroy", "infra", "--yes")
	c.AwaitBlocked("count of work is 2")
	wantList(t, "servers while busy", c.glob("cloud/db-*"), id)
	c.lift("db.busy")
	destroy.Exits(passed)
	c.wantCalls("destroy db large", "destroy cache large")
	wantList(t, "servers", c.glob("cloud/*-*"))
}

func TestADeleteThatIsRepeatedCutsNoWorkUnlessForced(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.Up(1, "--remote-interval", "200ms")
	const own = "resources: {db: {script: {destroy: destroy.sh}}}"
	c.Write("destroy.sh", "#!/bin/sh\nexit 1\n")
	c.App(cloudServers("db"), own).Apply(passed, "small")
	c.Start("destroy", "infra", "--yes")
	stuck := c.awaitAlert("undeleted", "db", "exit status 1")

	c.Write("db.busy", "")
	c.awaitAlert("undeleted", "db", "count of work is now 2", "drover force")
	c.Write("destroy.sh", cloudScript)
	c.App(cloudServers("db"), own, "resources: {db: {replicas: 0}}").Apply(passed, "small")
	c.wantCalls("create db small")

	c.Run(passed, "force", stuck.Instance)
	rig.Await(t, "the mended script to delete it", func() bool { return len(c.glob("cloud/db-*")) == 0 })
}

func TestNoCrashOrLostAnswerMakesASecondServer(t *testing.T) {
	t.Parallel()
	c := newCloud(t)
	c.Up(0, "--replace-after", "1s")
	join := func(name string) *rig.Process { return c.Join(name, "--drivers", "script", "--remote-look", "500ms") }
	host := join("ops")
	c.Write("cloud/theirs-1", "another-mark small\n")
	for _, cue := range []string{
		"first.search", "early.before", "late.after", "later.observe",
		"mute.lose-answer", "hidden.lose-answer", "hidden.unlisted", "costly.refuse",
	} {
		c.Write(cue, "")
	}
	release := c.App(cloudServers("first", "early", "late", "later", "mute", "hidden", "costly"), "rollout: {on_failure: keep}").Begin("small")
	rig.Await(t, "four scripts to be under way", func() bool { return len(c.glob("*.stalled")) == 4 })
	rig.Await(t, "an answer to be lost", func() bool { return len(c.glob("cloud/mute-*")) > 0 })
	hidden := c.awaitAlert("blocked", "hidden", "exit status 1")
	c.AwaitStatus("the refusal to be cleared away", func(client.Status) bool { return len(instancesOf(c.Fleet, "costly")) == 0 })
	host.Kill()
	host = join("ops")
	// The scripts that outlived the provisioner would now go on, if they were still there.
	c.lift("first.search", "early.before", "late.after", "later.observe")

	early := c.awaitAlert("blocked", "early", "the provisioner stopped", "drover resolve")
	wantList(t, "early's servers", c.glob("cloud/early-*"))
	rig.Await(t, "the one that was never begun", func() bool { return len(c.glob("cloud/first-*")) > 0 })
	c.wantCalls("create first small", "create early small", "create late small", "create later small", "create mute small", "create hidden small", "create costly small")

	c.Run(passed, "resolve", hidden.Instance, "--as", "exists", "--id", "theirs-1")
	c.awaitAlert("blocked", "hidden", "theirs-1", "does not bear")
	c.Run(passed, "resolve", hidden.Instance, "--as", "exists", "--id", c.glob("cloud/hidden-*")[0], "--token", c.Setting("DROVER_TOKEN"))
	c.Run(passed, "resolve", early.Instance, "--as", "absent")
	end := c.Report(failed, "wait", release)
	wantVerdict(t, end, events.Failed, "costly", "over quota")
	c.wantCalls("create early small")

	ids := []string{"theirs-1"}
	for _, i := range end.FinalInventory {
		ids = append(ids, i.Outputs["id"])
	}
	if wantSet(t, "servers", c.glob("cloud/*-*"), ids...); len(ids) != 7 {
		t.Errorf("the servers are %v, want six and another's", ids)
	}

	// A host that has lost its records finds what it made, and so does another host.
	host.Kill()
	rig.Check(t, os.RemoveAll(filepath.Join(c.Dir, ".drover/hosts/ops/provisioner/remote")))
	c.lift("hidden.unlisted")
	join("ops")
	join("spare")
	c.App(cloudServers("mute"), "resources: {mute: {hosts: [spare]}}").Apply(passed, "large", "--only", "mute")
	c.Run(passed, "destroy", "infra", "--yes")
	wantList(t, "servers", c.glob("cloud/*-*"), "theirs-1")
	if calls := c.Read("calls"); strings.Contains(calls, "create") {
		t.Errorf("a server was made again:\n%s", calls)
	}
}

func TestExampleServerJoinsTheFleetAndTakesInstances(t *testing.T) {
	t.Parallel()
	docker, engine := rig.Need(t, "docker"), dockertest.Connect(t)
	files := dockertest.Programs(t, rig.Program("drover"), rig.Need(t, "sleep"))
	maps.Copy(files, dockertest.Shell(t))
	image := engine.Image("server", files)
	f := rig.Up(t, 1)

	made := f.Report(passed, "apply", "-f", rig.Source("examples/servers/drover.yaml"), "--only", "first",
		"--var", "image="+image, "--var", "fleet="+filepath.Join(f.Dir, ".drover"))
	server := made.FinalInventory[0].Outputs
	work := f.App(`{app: work, version: "${var.tag}", resources: {idle: {
		command: [sleep, "600"], hosts: {role: worker}, min_uptime: 100ms}}}`).Apply(passed, "v1")
	wantList(t, "the instance's host", []string{work.FinalInventory[0].Host}, server["host"])
	wantText(t, rig.Must(t, docker, "top", server["id"]), "sleep 600")

	f.Run(passed, "destroy", "work", "--yes")
	f.Run(passed, "destroy", "servers", "--yes")
	wantList(t, "containers", strings.Fields(rig.Must(t, docker, "ps", "--all", "--quiet", "--filter", "id="+server["id"])))
	if hosts := f.Status().Hosts; len(hosts) != 1 {
		t.Errorf("the hosts are %+v, want only local-1", hosts)
	}
}
