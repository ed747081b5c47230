package bench

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drover-fleet/drover/bench/figure"
	"github.com/drover-fleet/drover/test/rig"
)

const (
	probedChecks  = 10_000
	probeInterval = 10 * time.Second
	// probeTick is the health checker's, and the others keep to it too.
	probeTick     = 10 * time.Millisecond
	probesPerTick = int(probedChecks * probeTick / probeInterval)
	// probedPorts share the connections, so that no prober runs short of ports of its own.
	probedPorts = 16
	probeWarmUp = time.Second
	// probesKept is the share of its schedule that a prober must keep.
	probesKept = 0.9
)

// A scheduledProber probes every check once in each interval, from start until stop.
type scheduledProber struct {
	name  string
	start func() (p *rig.Process, stop func())
}

// BenchmarkProbes measures how many HTTP probes a prober makes for each second
// of CPU that it uses, idling between them included.
func BenchmarkProbes(b *testing.B) {
	exporter := rig.Need(b, "prometheus-blackbox-exporter")
	f, servers := rig.New(b), startProbedServers(b)
	probers := []scheduledProber{healthChecker(b, f, servers.addresses), blackboxExporter(b, f, exporter, servers.urls()), probeLoop(b, f, servers.urls())}

	samples := make([][]float64, len(probers))
	for range *rounds {
		for i, prober := range probers {
			samples[i] = append(samples[i], servers.probesPerCPUSecond(b, prober))
		}
	}
	fig := figure.New("HTTP probes of 10,000 checks", "per CPU-second")
	for i, prober := range probers {
		fig.Add(prober.name, samples[i])
	}
	drover := fig.Series[0].Median
	fig.AtLeast("at least 3× the exporter", drover/fig.Series[1].Median, 3)
	fig.AtLeast("at least 0.7× the loop", drover/fig.Series[2].Median, 0.7)
	record(b, fig)
}

// probedServers answer the probes, and count them.
type probedServers struct {
	addresses []string
	probes    atomic.Int64
}

func startProbedServers(b *testing.B) *probedServers {
	s := &probedServers{}
	for range probedPorts {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			s.probes.Add(1)
			_, _ = io.WriteString(w, "ok") // The prober would complain.
		}))
		// No prober can save itself a connection.
		server.Config.SetKeepAlivesEnabled(false)
		server.Start()
		b.Cleanup(server.Close)
		s.addresses = append(s.addresses, server.Listener.Addr().String())
	}
	return s
}

func (s *probedServers) urls() (urls []string) {
	for _, address := range s.addresses {
		urls = append(urls, "http://"+address+"/health")
	}
	return urls
}

// probesPerCPUSecond watches a fresh process for one interval.
func (s *probedServers) probesPerCPUSecond(b *testing.B, prober scheduledProber) float64 {
	p, stop := prober.start()
	defer stop()
	time.Sleep(probeWarmUp)
	probesBefore, cpuBefore := s.probes.Load(), cpuSeconds(b, p.PID())
	time.Sleep(probeInterval)
	probes, cpu := float64(s.probes.Load()-probesBefore), cpuSeconds(b, p.PID())-cpuBefore
	if probes < probesKept*probedChecks || probes > probedChecks/probesKept {
		b.Fatalf("%s made %.0f probes of %d checks in one interval", prober.name, probes, probedChecks)
	}
	return probes / cpu
}
