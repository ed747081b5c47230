package bench

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os/exec"
	"regexp"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/bus/link"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/test/rig"
)

const (
	probedHost   = "probed"
	checkerToken = "the-benchmark-reads-the-metrics"
	// probedBatch is how many instances start together, which is not measured.
	probedBatch = 500
)

// healthChecker takes every instance through startup once. Each later process
// finds them healthy in its folder, and goes straight to its continuous checks.
func healthChecker(b *testing.B, f *rig.Fleet, addresses []string) scheduledProber {
	server := bustest.Start(b)
	f.Setenv("DROVER_NATS", server.URL)
	f.Setenv("DROVER_METRICS_TOKEN", checkerToken)
	conn := server.Connect()
	host := &probedProvisioner{targets: link.NewFeed[protocol.Target](), verdicts: map[string]protocol.Verdict{}}
	_, err := bus.Handle(conn.NATS, link.Checker(probedHost).Subject, host.answer)
	rig.Check(b, err)
	var announced atomic.Int64 // Each instance is starting, and then healthy.
	_, err = conn.NATS.Subscribe("drover.health.>", func(*nats.Msg) { announced.Add(1) })
	rig.Check(b, err)
	start := func() *rig.Process {
		p := f.Start("serve", "healthcheck", "--host", probedHost)
		p.AwaitOutput("msg=ready")
		return p
	}

	first := start()
	for n := 1; n <= probedChecks; n++ {
		target := probedTarget(n, addresses[n%len(addresses)])
		host.targets.Put(target.Instance, target)
		if n%probedBatch == 0 {
			link.Checker(probedHost).Wake(conn.NATS)
			// Events that were still unsent would be left to a process that is measured.
			rig.Await(b, fmt.Sprint(n, " healthy instances"), func() bool { return host.healthy() == n && announced.Load() >= int64(2*n) })
		}
	}
	first.Signal(syscall.SIGTERM).Exits(0)

	return scheduledProber{"Drover", func() (*rig.Process, func()) {
		p := start()
		return p, func() {
			if failed := failedProbes.FindString(checkerMetrics(b, p)); failed != "" {
				b.Errorf("the checker's probes did not all pass: %s", failed)
			}
			p.Kill()
		}
	}}
}

var failedProbes = regexp.MustCompile(`drover_probes_total.*"(failed|unknown)".*`)

func checkerMetrics(b *testing.B, p *rig.Process) string {
	address := regexp.MustCompile(` addr=(\S+)`).FindStringSubmatch(p.Stderr())[1]
	request, err := http.NewRequest(http.MethodGet, "http://"+address+"/metrics", nil)
	rig.Check(b, err)
	request.Header.Set("Authorization", "Bearer "+checkerToken)
	response, err := http.DefaultClient.Do(request)
	rig.Check(b, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	if err != nil || !bytes.Contains(metrics, []byte("drover_probes_total")) {
		b.Fatalf("the checker counts no probes (%v): %s", err, metrics)
	}
	return string(metrics)
}

func probedTarget(n int, address string) protocol.Target {
	check := manifest.Check{
		HTTP:     &manifest.HTTPCheck{Method: http.MethodGet, Path: "/health"},
		Interval: manifest.Duration(probeInterval), Timeout: manifest.Duration(5 * time.Second), Failures: 3, Successes: 1, Continuous: true,
	}
	return protocol.Target{
		Instance: fmt.Sprint("web-", n), App: "bench", Resource: "web",
		Spec:  manifest.Resource{Ports: map[string]manifest.Port{"http": {Checks: []manifest.Check{check}}}, StartupTimeout: manifest.Duration(time.Hour)},
		State: events.InstanceRunning, Run: 1, StartedAt: time.Now(), Addresses: map[string]string{"http": address},
	}
}

// A probedProvisioner shows the checker its targets, and starts nothing.
type probedProvisioner struct {
	targets *link.Feed[protocol.Target]

	mu       sync.Mutex
	mirror   link.Mirror[protocol.Verdict]
	verdicts map[string]protocol.Verdict
}

func (p *probedProvisioner) answer(in bus.Incoming[link.Request[struct{}, protocol.Verdict], link.Reply[protocol.Target]]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.Copy(p.verdicts, p.mirror.Apply(in.Request.Page).Put)
	in.Reply(link.Reply[protocol.Target]{Page: p.targets.Since(in.Request.Seen), Seen: p.mirror.Cursor(), Heartbeat: time.Second})
}

func (p *probedProvisioner) healthy() (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, verdict := range p.verdicts {
		if verdict.Health == events.Healthy {
			n++
		}
	}
	return n
}

const exporterConfig = `modules:
  http_2xx:
    prober: http
    timeout: 5s
    http: {preferred_ip_protocol: ip4}
`

// blackboxExporter probes only when it is scraped. The scraper's CPU is not counted.
func blackboxExporter(b *testing.B, f *rig.Fleet, program string, urls []string) scheduledProber {
	f.Write("blackbox.yml", exporterConfig)
	return scheduledProber{"blackbox exporter", func() (*rig.Process, func()) {
		address := unusedAddress(b)
		p := f.Exec(exec.Command(program, "--config.file=blackbox.yml", "--web.listen-address="+address, "--log.level=error"))
		rig.Await(b, "the exporter to listen", func() bool {
			status, _ := rig.Get("http://" + address + "/-/healthy")
			return status == http.StatusOK
		})
		ctx, cancel := context.WithCancel(b.Context())
		scraped := make(chan error)
		go func() { scraped <- scrapeOnSchedule(ctx, address, urls) }()
		return p, func() {
			cancel()
			rig.Check(b, <-scraped)
			p.Kill()
		}
	}}
}

// scrapeOnSchedule spares the exporter all that it can: it keeps its connections,
// asks for no compression, and lets no backlog pile up there.
func scrapeOnSchedule(ctx context.Context, exporter string, urls []string) error {
	const atOnce = 256
	client := &http.Client{Timeout: rig.Patience, Transport: &http.Transport{MaxIdleConnsPerHost: atOnce, DisableCompression: true}}
	defer client.CloseIdleConnections()
	var scrapes errgroup.Group
	scrapes.SetLimit(atOnce)
	for n, began := 0, time.Now(); ctx.Err() == nil; n++ {
		time.Sleep(time.Until(began.Add(time.Duration(n/probesPerTick) * probeTick)))
		scrapes.Go(func() error {
			response, err := client.Get("http://" + exporter + "/probe?module=http_2xx&target=" + url.QueryEscape(urls[n%len(urls)]))
			if err != nil {
				return err
			}
			defer response.Body.Close()
			metrics, err := io.ReadAll(response.Body)
			if err == nil && !bytes.Contains(metrics, []byte("\nprobe_success 1\n")) {
				err = fmt.Errorf("the exporter's probe failed:\n%s", metrics)
			}
			return err
		})
	}
	return scrapes.Wait()
}

// probeLoop ends at a probe that fails, and Kill then fails the benchmark.
func probeLoop(b *testing.B, f *rig.Fleet, urls []string) scheduledProber {
	program := buildHelper(b, "probeloop")
	return scheduledProber{"net/http loop", func() (*rig.Process, func()) {
		p := f.Exec(exec.Command(program, append([]string{probeTick.String(), fmt.Sprint(probesPerTick)}, urls...)...))
		return p, p.Kill
	}}
}
