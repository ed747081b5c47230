package test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-fleet/drover/internal/storage/report"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/rig"
)

func TestMissingServicesAreNamedAndCatchUp(t *testing.T) {
	t.Parallel()
	f := rig.New(t)
	f.StartNATS()
	planner := f.Serve("planner")
	f.Join("a")
	planner.Signal(syscall.SIGTERM).Exits(passed)

	hints := []string{"planner is missing", "drover serve planner", "reporter is missing", "drover serve reporter"}
	wantText(t, f.Run(passed, "status").Stdout(), hints...)
	apply := f.App(rig.Web).Start("apply", "v1")
	for _, hint := range hints {
		apply.AwaitOutput(hint)
	}

	f.Serve("planner")
	followed := rig.JSON[report.Report](apply.Exits(passed))
	f.AwaitServing("web v1 a")

	// The reporter has missed the whole release.
	written := rig.Subscribe[events.ReportWritten](f, "drover.report.written.shop")
	f.Serve("reporter")
	release := written.Next().Release
	var stored report.Report
	rig.Check(t, json.Unmarshal([]byte(f.Read(".drover/reports/shop/"+release+"/report.json")), &stored))
	if stored.Markdown() != followed.Markdown() {
		t.Errorf("the reporter wrote\n%s\nand apply saw\n%s", stored.Markdown(), followed.Markdown())
	}
}

func TestEachServiceIsReadyOnlyWithNATS(t *testing.T) {
	t.Parallel()
	f := rig.New(t)
	stopNATS := f.StartNATS()
	var urls []string
	for _, service := range []string{"planner", "reporter", "provisioner", "healthcheck"} {
		address := regexp.MustCompile(` addr=(\S+)`).FindStringSubmatch(f.Serve(service, "--host", "a").Stderr())
		if address == nil {
			t.Fatalf("%s has not logged its address", service)
		}
		urls = append(urls, "http://"+address[1])
		wantOK(t, "http://"+address[1]+"/readyz")
	}

	stopNATS()
	for _, url := range urls {
		rig.Await(t, url+" to be unready", func() bool {
			status, _ := rig.Get(url + "/readyz")
			return status == http.StatusServiceUnavailable
		})
		wantOK(t, url+"/healthz")
	}
	wantText(t, f.Run(unreachable, "status").Stderr(), "NATS", "cannot be reached")
}

func TestUpKeepsItsCredentialsPrivate(t *testing.T) {
	t.Parallel()
	f := rig.New(t)
	up := f.Up(1)
	wantOK(t, f.Setting("DROVER_API")+"/healthz")
	wantOK(t, f.Setting("DROVER_API")+"/readyz")

	info, err := os.Stat(filepath.Join(f.Dir, ".drover/env"))
	rig.Check(t, err)
	if info.Mode().Perm() != 0o600 {
		t.Errorf("the env file has mode %s", info.Mode())
	}
	server, err := url.Parse(f.Setting("DROVER_NATS"))
	rig.Check(t, err)
	if password, _ := server.User.Password(); strings.Contains(up.Output(), password) {
		t.Errorf("the password %q is empty or was printed", password)
	}
	wantText(t, f.Run(unreachable, "status", "--nats", "nats://"+server.Host).Stderr(), "Authorization")
}

func wantOK(t *testing.T, url string) {
	t.Helper()
	if status, body := rig.Get(url); status != http.StatusOK {
		t.Errorf("%s answers %d %q", url, status, body)
	}
}

func TestCompletionOffersTheFleetsNames(t *testing.T) {
	t.Parallel()
	f := rig.New(t)
	for _, shell := range []string{"bash", "zsh", "fish"} {
		wantText(t, f.Run(passed, "completion", shell).Stdout(), "__complete")
	}
	// That is the command which those scripts call.
	complete := func(words ...string) string {
		return f.Run(passed, append([]string{"__complete"}, words...)...).Stdout()
	}
	wantText(t, complete("roll"), "rollback")
	wantText(t, complete("serve", ""), "planner", "reporter")

	f.Up(1)
	release := f.App(rig.Web).Apply(passed, "v1").Release
	wantText(t, complete("rollback", ""), "shop\n")
	wantText(t, complete("logs", ""), "shop/web\n")
	wantText(t, complete("report", ""), release+"\n")
}
