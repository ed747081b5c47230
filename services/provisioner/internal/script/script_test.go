package script

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/cache"
	"github.com/drover-fleet/drover/services/provisioner/internal/pgroup"
	"github.com/drover-fleet/drover/services/provisioner/internal/remote"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open returns a driver, and a way to ask it with scripts that all have one body.
func open(t *testing.T) (*Driver, func(body string) remote.Request) {
	const text = "#!/bin/sh\neval \"$BODY\"\n"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }))
	t.Cleanup(server.Close)
	dir, spec := t.TempDir(), manifest.Resource{
		Script:   &manifest.Script{Create: "run", Observe: "run", Destroy: "run", Timeout: manifest.Duration(time.Minute)},
		Artifact: manifest.Artifact{URL: server.URL + "/run", SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(text)))},
	}
	artifacts := cache.New(filepath.Join(dir, "cache"), nil, 0)
	artifacts.Pin(spec.Artifact)
	d, err := Open(filepath.Join(dir, "scripts"), artifacts)
	must(t, err)
	return d, func(body string) remote.Request {
		return remote.Request{
			Mark: "m", Spec: spec, Env: map[string]string{"BODY": body}, Secrets: map[string]string{"KEY": "hunter2"}, Log: new(strings.Builder),
		}
	}
}

func TestWhatACreateProves(t *testing.T) {
	d, asking := open(t)
	for body, want := range map[string]string{
		`echo working; printf '{\n "id": 12345678901234567890\n}\r\n'`:                                           "12345678901234567890",
		`echo '{"state": "absent", "reason": "over quota"}'; exit 1`:                                             "final: over quota",
		`echo "busy for $KEY" >&2; exit 75`:                                                                      "not submitted: create asks to be tried again: busy for ***",
		`echo '{"id": "a"}'; echo oops >&2; exit 1`:                                                              "unknown: create ended with exit status 1: oops",
		`echo '{"state": "absent"}'; kill -9 $$`:                                                                 "unknown: create ended with signal: killed",
		`[ $DROVER_OPERATION = create ] && echo '{"state": "absent"}' || echo '{"id": "a", "state": "running"}'`: "a",
		`echo made`:                      "unknown: create printed no line that begins a JSON object",
		`echo '{"id": '`:                 "unknown: create gave an answer that cannot be read",
		`echo '{}'`:                      "unknown: create answered with no id",
		`printf '{"id": "%05000d"}' 1`:   "unknown: create gave an answer that is over the limit of 4 KiB",
		`seq 300000; echo '{"id": "a"}'`: "a",
	} {
		got, err := d.Create(t.Context(), asking(body))
		switch {
		case remote.IsFinal(err):
			got = fmt.Sprint("final: ", err)
		case remote.IsNotSubmitted(err):
			got = fmt.Sprint("not submitted: ", err)
		case err != nil:
			got = fmt.Sprint("unknown: ", err)
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s\n got %s\nwant %s", body, got, want)
		}
	}
}

func TestOnlyAClearAnswerMeansAbsent(t *testing.T) {
	d, asking := open(t)
	for body, want := range map[string]string{
		`echo '{"id": "a", "state": "running", "outputs": {"port": 22, "up": true}}'`: "{healthy  map[port:22 up:true] []} <nil>",
		`echo '{"state": "absent"}'`:                                    remote.ErrAbsent.Error(),
		`echo '{"id": "a", "state": "running", "mark": ""}'`:            remote.ErrNotOurs.Error(),
		`echo '{"state": "absent"}'; exit 3`:                            "exit status 3",
		`echo '{}'`:                                                     "must answer with an id and a state",
		`echo '{"id": "b", "state": "running"}'`:                        `was asked about "a", and answered about "b"`,
		`echo '{"id": "a", "state": "up"}'`:                             `the state "up"; use starting`,
		`echo '{"id": "a", "state": "running", "outputs": {"a b": 1}}'`: `the output "a b"`,
	} {
		r := asking(body)
		r.ID = "a"
		status, err := d.Observe(t.Context(), r)
		if got := fmt.Sprint(status, err); !strings.Contains(got, want) {
			t.Errorf("%s\n got %s\nwant %s", body, got, want)
		}
	}
}

func TestAnIDAloneIsNoProof(t *testing.T) {
	d, asking := open(t)
	for _, search := range []string{`{"state": "absent"}`, `{"id": "ours", "state": "running"}`} {
		r := asking(`[ "$DROVER_ID" ] && echo '{"id": "theirs", "state": "running"}' || echo '` + search + `'`)
		r.ID = "theirs"
		if _, err := d.Observe(t.Context(), r); err == nil || !strings.Contains(err.Error(), `gives no mark for "theirs"`) {
			t.Errorf("where a search answers %s, got %v", search, err)
		}
	}
}

func TestAScriptGetsNoneOfTheProvisionersVariables(t *testing.T) {
	t.Setenv("DROVER_NATS", "nats://user:password@fleet")
	d, asking := open(t)
	r := asking(`echo "$DROVER_OPERATION with $KEY and [$DROVER_NATS]" >&2; touch left`)
	must(t, d.Delete(t.Context(), r))
	if got := fmt.Sprint(r.Log); got != "destroy with *** and []\n" {
		t.Errorf("it logged %q", got)
	}
	if left, _ := filepath.Glob(filepath.Join(d.dir, "*")); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestAScriptThatHangsIsKilled(t *testing.T) {
	d, asking := open(t)
	r := asking("sleep 600")
	r.Spec.Script.Timeout = manifest.Duration(50 * time.Millisecond)
	// On a busy machine the time can run out before the script has begun.
	err := remote.NotSubmitted(errors.New("untried"), 0)
	for remote.IsNotSubmitted(err) {
		_, err = d.Create(t.Context(), r)
	}
	if err == nil || err.Error() != "create did not finish within 50ms, and was killed" {
		t.Errorf("got %v", err)
	}
}

func TestOnlyACreateOrAnUpdateMayLeaveADaemon(t *testing.T) {
	d, asking := open(t)
	// The daemon says its pid once it has a session of its own.
	r := asking(`setsid -f sh -c 'echo $$; exec sleep 600 >&- 2>&-' | cat >&2; echo '{"id": "a", "state": "running"}'`)
	daemonOf := func(operation string) pgroup.Group {
		r.Log = new(strings.Builder)
		_, err := d.run(t.Context(), r, operation, "run")
		must(t, err)
		pid, err := strconv.Atoi(strings.TrimSpace(fmt.Sprint(r.Log)))
		must(t, err)
		daemon, _ := pgroup.Of(pid) // It may be gone already.
		t.Cleanup(func() { must(t, daemon.Signal(syscall.SIGKILL)) })
		return daemon
	}
	kept := []pgroup.Group{daemonOf("create"), daemonOf("update")}
	for _, operation := range []string{"observe", "destroy"} {
		daemon := daemonOf(operation)
		bustest.Eventually(t, "the daemon of "+operation+" to be gone", func() bool { return !daemon.Alive() })
	}
	if !kept[0].Alive() || !kept[1].Alive() {
		t.Errorf("of the daemons %v, one was killed", kept)
	}
}

func TestPrepareFindsAMissingScript(t *testing.T) {
	d, asking := open(t)
	r := asking("")
	must(t, d.Prepare(t.Context(), r))
	r.Spec.Script.Update = "gone"
	if err := d.Prepare(t.Context(), r); err == nil || !strings.Contains(err.Error(), `no executable file "gone"`) {
		t.Errorf("got %v", err)
	}
}
