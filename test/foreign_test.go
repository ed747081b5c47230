package test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/rig"
)

// handWritten releases two programs that know nothing of Drover. It takes the
// folder that Python serves.
const handWritten = `{
  "specversion": "1.0", "type": "drover.manifest.changed.v1", "source": "/by/hand", "id": "1",
  "data": {"manifest": {"app": "theirs", "resources": {
    "cache": {
      "command": ["redis-server", "--bind", "127.0.0.1", "--port", "${PORT}", "--save", ""],
      "ports": {"redis": {"checks": [{"tcp": {}}]}}
    },
    "files": {
      "command": "python3 -m http.server --bind 127.0.0.1 ${PORT}",
      "workdir": %q,
      "ports": {"http": {"checks": [{"http": {"path": "/ok.txt"}, "interval": "100ms", "timeout": "1m", "failures": 2}]}}
    }
  }}}
}`

func TestOthersProgramsOnOneProcess(t *testing.T) {
	t.Parallel()
	releaseOthersPrograms(t, rig.Up(t, 1))
}

func TestOthersProgramsOnFourProcesses(t *testing.T) {
	t.Parallel()
	f := rig.New(t)
	f.StartNATS()
	for _, service := range []string{"planner", "reporter", "provisioner", "healthcheck"} {
		f.Serve(service, "--host", "local-1")
	}
	f.AwaitHost("local-1", events.Online)
	releaseOthersPrograms(t, f)
}

func releaseOthersPrograms(t *testing.T, f *rig.Fleet) {
	rig.Need(t, "redis-server")
	rig.Need(t, "python3")
	f.Write("www/ok.txt", "ok")
	health := rig.Subscribe[events.HealthChanged](f, "drover.health.>")
	written := rig.Subscribe[events.ReportWritten](f, "drover.report.written.theirs")
	heard, last := map[string][]events.Health{}, map[string]events.HealthChanged{}
	hear := func(resource string, transitions int) {
		t.Helper()
		for len(heard[resource]) < transitions {
			e := health.Next()
			heard[e.Resource], last[e.Resource] = append(heard[e.Resource], e.To), e
		}
	}

	f.Publish("drover.manifest.changed.theirs", fmt.Sprintf(handWritten, filepath.Join(f.Dir, "www")))
	release := written.Next().Release
	wantVerdict(t, f.Report(passed, "report", release), events.Passed)
	wantText(t, f.Read(".drover/reports/theirs/"+release+"/report.md"), "cache", "files")
	hear("cache", 2)
	hear("files", 2)
	if status, body := rig.Get(last["files"].URL + "/ok.txt"); status != http.StatusOK || body != "ok" {
		t.Errorf("Python answers %d %q", status, body)
	}

	// Python stays up and fails its check.
	rig.Check(t, os.Remove(filepath.Join(f.Dir, "www/ok.txt")))
	hear("files", 3)
	wantText(t, last["files"].Reason, "404")
	f.Write("www/ok.txt", "ok")
	hear("files", 4)

	// Redis dies, and is started again.
	for _, i := range f.Status().Instances {
		if i.Resource == "cache" && i.PID > 0 {
			rig.Check(t, syscall.Kill(i.PID, syscall.SIGKILL))
		}
	}
	hear("cache", 4)
	wantPong(t, last["cache"].Address)

	// The last transition shows that no repeat was on its way.
	f.Run(passed, "destroy", "theirs", "--yes")
	for _, resource := range []string{"cache", "files"} {
		hear(resource, 5)
		wantList(t, resource, heard[resource], events.Starting, events.Healthy, events.Unhealthy, events.Healthy, events.Stopped)
	}
}

func wantPong(t *testing.T, address string) {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	rig.Check(t, err)
	defer conn.Close()
	fmt.Fprint(conn, "PING\r\n")
	var answer string
	if _, err := fmt.Fscan(conn, &answer); answer != "+PONG" {
		t.Errorf("Redis answers %q (%v)", answer, err)
	}
}
