package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/drover-fleet/drover/bench/figure"
	"github.com/drover-fleet/drover/internal/testkit/dockertest"
	"github.com/drover-fleet/drover/test/load"
	"github.com/drover-fleet/drover/test/rig"
)

const (
	busyReplicas = 6
	// longClients of each kind make the lengths 1 s, 3 s and so on to 45 s.
	longClients = 23
	// runUp is how long the traffic flows before a release, for every client to begin.
	runUp = 3 * time.Second
)

// A busySubject is a deployment under traffic, and its samples.
type busySubject struct {
	deployment
	name, url                       string
	cut, failed, released, replaced []float64
}

// BenchmarkWorkCut counts what a rolling release costs long streams and WebSockets.
// A round takes as long as its work does twice, so the subjects run side by side.
func BenchmarkWorkCut(b *testing.B) {
	rig.Need(b, "haproxy")
	engine := dockertest.Connect(b)
	startSwarm(b, engine)
	image := gracefulImage(b, engine)
	drover := deployWithDrover(b, engine, image, busyReplicas)
	withSwarm := func(name string, grace time.Duration) *busySubject {
		service := deployWithSwarm(b, engine, image, busyReplicas, swarmSettings{grace: grace, bridged: true})
		return &busySubject{deployment: service, name: name, url: service.balance(2 * busyReplicas)}
	}
	subjects := []*busySubject{
		{deployment: drover, name: "Drover", url: drover.Gateway()},
		withSwarm("Swarm", 0),
		withSwarm("Swarm, 60 s grace", time.Minute),
	}
	for round := range max(2, *rounds/2) {
		releaseUnderTraffic(b, engine, subjects, fmt.Sprint("v", round+1))
	}

	cut, failed := figure.New("Work cut by a rolling release", "streams and WebSockets"), figure.New("Requests failed in a rolling release", "requests")
	released, replaced := figure.New("Release under long work, until it is done", "s"), figure.New("Release under long work, until the old containers are gone", "s")
	for _, s := range subjects {
		cut.Add(s.name, s.cut)
		failed.Add(s.name, s.failed)
		released.Add(s.name, s.released)
		replaced.Add(s.name, s.replaced)
	}
	cut.AtMost("0 cut", cut.Series[0].Max, 0)
	failed.AtMost("0 failed", failed.Series[0].Max, 0)
	for _, fig := range []*figure.Figure{cut, failed, released, replaced} {
		record(b, fig)
	}
}

// releaseUnderTraffic takes one sample of each subject.
func releaseUnderTraffic(b *testing.B, engine *dockertest.Engine, subjects []*busySubject, tag string) {
	traffic, releases := make([]*load.Load, len(subjects)), make([]*rolling, len(subjects))
	for n, s := range subjects {
		traffic[n] = load.Start(load.Config{
			URL: s.url, Requests: 2, Streams: longClients, Sockets: longClients, Length: time.Second, Spread: 44 * time.Second,
		})
	}
	time.Sleep(runUp)
	for n, s := range subjects {
		releases[n] = beginRolling(b, engine, s, tag)
	}
	awaitReleases(b, releases...)
	for n, s := range subjects {
		s.released, s.replaced = append(s.released, releases[n].released.Seconds()), append(s.replaced, releases[n].replaced().Seconds())
		wantRelease(b, engine, s.containers(), tag, busyReplicas)
		go traffic[n].Stop() // It takes 45 s, which the subjects can spend together.
	}
	for n, s := range subjects {
		r := traffic[n].Stop()
		if r.Answers[tag] == 0 || r.Streams.Finished == 0 || r.Sockets.Finished == 0 {
			b.Fatalf("%s did not serve %s: %s\n%v", s.name, tag, r, r.Err())
		}
		if r.Err() != nil {
			b.Logf("%s: %s; first %v", s.name, r, r.Errors[0])
		}
		s.cut = append(s.cut, float64(r.Streams.Cut+r.Sockets.Cut))
		s.failed = append(s.failed, float64(r.Requests.Failed+r.Requests.Cut+r.Streams.Failed+r.Sockets.Failed))
	}
}
