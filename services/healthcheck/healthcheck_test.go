package healthcheck

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/disk"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

func healthyHost(t *testing.T) (*host, *app, protocol.Target) {
	h, a := newHost(t), newApp(t)
	target := a.target()
	h.show(target)
	h.await(target, events.Healthy)
	return h, a, target
}

func TestLifeOfAnInstance(t *testing.T) {
	h, a, target := healthyHost(t)
	a.complaint.Store("no database")
	h.await(target, events.Unhealthy)
	a.complaint.Store("")
	h.await(target, events.Healthy)
	h.withdraw(target)

	e := h.expect("starting healthy unhealthy healthy stopped")[2]
	if e.ID != "api-1-health-3" || e.Source != "/drover/healthcheck/web-1" || e.Release != "r-1" || e.TraceParent != target.TraceParent {
		t.Errorf("the event is %+v", e)
	}
	want := events.HealthChanged{
		App: "shop", Resource: "api", Instance: "api-1", Host: hostName,
		Port: "http", Address: a.address, URL: "http://" + a.address + "/", From: events.Healthy, To: events.Unhealthy,
		Reason: `port http: GET /health: expected status 2xx, got status 503 and "no database"`,
	}
	if got, _ := events.As[events.HealthChanged](e); got != want {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
	bustest.Eventually(t, "the instance to be forgotten", func() bool {
		files, err := os.ReadDir(filepath.Join(h.dir, "instances"))
		return err == nil && len(files) == 0 && h.verdict(target) == protocol.Verdict{}
	})
	if got := h.readies.Load(); got != 1 {
		t.Errorf("Ready was called %d times", got)
	}
}

func TestAStopIsNoFailureEvenIfWordOfItIsLate(t *testing.T) {
	h, a, target := healthyHost(t)
	target.State = events.InstanceStopping
	h.targets.Put(target.Instance, target) // The wake-up is lost.
	a.complaint.Store("shutting down")
	h.expect("starting healthy stopped")
}

func TestCrashIsAnnouncedOnce(t *testing.T) {
	h, _, target := healthyHost(t)
	target.Run, target.Failures, target.Error = 2, 1, "killed by SIGKILL"
	h.show(target)
	h.await(target, events.Healthy)
	if crash, _ := events.As[events.HealthChanged](h.expect("starting healthy unhealthy healthy")[2]); crash.Reason != target.Error {
		t.Errorf("the reason is %q", crash.Reason)
	}
}

func TestTypoInANewCheckTakesNothingOutOfService(t *testing.T) {
	h, _, target := healthyHost(t)
	good, typo := h.verdict(target), target
	typo.Spec.Ports = httpPort("/typo")
	h.show(typo)
	bustest.Eventually(t, "the new checks to be judged", func() bool { return h.verdict(target).Checks == protocol.ChecksDigest(typo.Spec) })
	if v := h.verdict(target); v.Health != events.Healthy || !strings.Contains(v.Refused, "status 404") {
		t.Errorf("the verdict is %+v", v)
	}
	h.show(target)
	bustest.Eventually(t, "the refusal to end", func() bool { return h.verdict(target) == good })
	h.expect("starting healthy")
}

func TestRestartRepeatsNothing(t *testing.T) {
	h, a, target := healthyHost(t)
	h.stopChecker()
	h.startChecker()
	a.awaitProbes(t, 3)
	h.await(target, events.Healthy)
	h.stopChecker()
	h.withdraw(target)
	h.startChecker()
	h.expect("starting healthy stopped")
}

func TestProbingGoesOnAlone(t *testing.T) {
	h, a, target := healthyHost(t)
	h.stopChecker()
	h.stopProvisioner()
	h.nats.Stop()
	a.complaint.Store("no database")
	h.startChecker()
	a.awaitProbes(t, 4)

	h.nats.Resume()
	bustest.Eventually(t, "the connection to return", h.conn.NATS.IsConnected)
	h.expect("starting healthy unhealthy")
	h.startProvisioner()
	h.await(target, events.Unhealthy)
}

func TestVerdictsOutlastAFailingDisk(t *testing.T) {
	h, a, target := healthyHost(t)
	h.expect("starting healthy")
	folder := filepath.Join(h.dir, "instances")
	h.must(os.Rename(folder, folder+".away"))
	a.complaint.Store("no space")
	h.await(target, events.Unhealthy)
	h.must(os.Rename(folder+".away", folder))
	h.expect("starting healthy unhealthy")
}

func TestNoChecksAndNoPort(t *testing.T) {
	h := newHost(t)
	h.show(protocol.Target{
		Instance: "worker-1", App: "shop", Resource: "worker", State: events.InstanceRunning, Run: 1, StartedAt: time.Now(),
		Spec: manifest.Resource{MinUptime: manifest.Duration(100 * time.Millisecond)},
	})
	if got, _ := events.As[events.HealthChanged](h.expect("starting unchecked")[1]); got.Port+got.Address+got.URL != "" {
		t.Errorf("the event is %+v", got)
	}
}

func TestFolderHasOneChecker(t *testing.T) {
	h, _, _ := healthyHost(t)
	if err := Run(t.Context(), h.config()); !errors.Is(err, disk.ErrHeld) {
		t.Errorf("a second checker: %v", err)
	}
}

func TestURLFollowsThePortsChecks(t *testing.T) {
	socket := manifest.Check{WebSocket: &manifest.WebSocketCheck{}}
	for want, checks := range map[string][]manifest.Check{
		"tcp://a:1":    {{GRPC: &manifest.GRPCCheck{}}},
		"ws://a:1/":    {socket},
		"http://a:1/":  {socket, {HTTP: &manifest.HTTPCheck{}}},
		"https://a:1/": {{HTTP: &manifest.HTTPCheck{TLS: true}}},
	} {
		if got := portURL(manifest.Port{Checks: checks}, "a:1"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
