package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/drover-fleet/drover/bench/figure"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/load"
	"github.com/drover-fleet/drover/test/rig"
)

const (
	// lull comes before each sample, so that it is not taken in the wake of the last.
	lull = 50 * time.Millisecond

	reactingApp = `{"app": "shop", "resources": {"web": {
		"command": [%q, "serve", %q], "env": {"WITNESS": %q},
		"ports": {"http": {"route": "/", "checks": [{"http": {"path": "/health"}}]}}}}}`
)

// BenchmarkReaction times the two ends of a release of one process: from the
// manifest's event to the new instance's start, and from the end of the old
// one's last request to its stop signal.
func BenchmarkReaction(b *testing.B) {
	app, witness := buildHelper(b, "graceful"), newWitness(b)
	f := rig.Up(b, 1)
	floor, cordons, releases := jetStreamFloor(b, f), hear[events.CordonPlanned](b, f), hear[events.ReleaseFinished](b, f)
	client, err := events.NewClient(f.Connect())
	rig.Check(b, err)

	release := func(tag string) (toStart time.Duration) {
		manifest := fmt.Appendf(nil, reactingApp, app, tag, witness.LocalAddr())
		event := events.New("/bench", tag, time.Now(), events.ManifestChanged{App: "shop", Manifest: manifest})
		published := time.Now()
		rig.Check(b, client.Publish(b.Context(), event))
		return witness.next("started", tag).Sub(published)
	}
	passed := func(r events.ReleaseFinished) bool { return r.Status == events.Passed }
	release("v0")
	releases.until("the first release to pass", passed)

	var starts, stops, floors []float64
	for n := range max(100, 40**rounds) {
		call, err := load.Dial(f.Gateway(), nil)
		rig.Check(b, err)
		time.Sleep(lull)
		starts = append(starts, milliseconds(release(fmt.Sprint("v", n+1))))
		cordons.until("the old instance's cordon", func(p events.CordonPlanned) bool { return len(p.Cordon) > 0 })

		time.Sleep(lull)
		_, err = call.Ask()
		rig.Check(b, err)
		ended := time.Now()
		call.Close()
		toStop := witness.next("signalled", fmt.Sprint("v", n)).Sub(ended)
		if toStop < 0 {
			b.Fatalf("the stop signal came %s before the last request ended", -toStop)
		}
		stops = append(stops, milliseconds(toStop))
		releases.until("the release to pass", passed)

		time.Sleep(lull)
		floors = append(floors, milliseconds(floor()))
	}

	beside := func(name string, samples []float64) {
		fig := figure.New(name, "ms")
		fig.AtMost("p99 under 25 ms", fig.Add("Drover", samples).P99, 25)
		fig.Add("JetStream floor", floors)
		record(b, fig)
	}
	beside("Event published to process started", starts)
	beside("Last request ended to stop signal", stops)
}
