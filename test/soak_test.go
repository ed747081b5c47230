package test

import (
	"crypto/rand"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/internal/testkit/redistest"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/load"
	"github.com/drover-fleet/drover/test/rig"
	"github.com/drover-fleet/drover/test/stage"
)

var soakFor = flag.Duration("soak", 0, "how long TestSoak goes on after its first round")

const (
	// soakPace is the least time from one command to the next.
	soakPace = 3 * time.Second
	// soakEvents stands in for the event stream's limit, which would take half a day to reach.
	soakEvents = 8 << 20
)

// soaked makes each release run a job, fetch an artifact and verify the outcome.
const soaked = `resources:
  migrate: {kind: job, command: [puppet, job, "${var.tag}"]}
  web: {artifact: ./dist, depends_on: [migrate]}
verify: [{name: home, http: {resource: web, path: /}}]
`

// TestSoak releases without a pause, and fails if the fleet's use of memory,
// goroutines, files or disk keeps growing. Without -soak it makes one round.
func TestSoak(t *testing.T) {
	t.Parallel()
	f := rig.New(t)
	up := f.Up(2, "--redis", redistest.Start(t).URL)
	limitEvents(t, f, soakEvents)
	var delivered atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { delivered.Add(1) }))
	defer receiver.Close()
	f.Run(passed, "webhook", "add", "soak", receiver.URL)

	shop, builds := f.App(rig.Web, rig.Routed, soaked), 0
	build := func() string {
		builds++
		f.Write("dist/build", strings.Repeat(rand.Text(), 1000))
		return fmt.Sprint("v", builds)
	}
	good := func() { shop.Apply(passed, build(), "--sequence", fmt.Sprint(builds)) }
	round := []func(){
		good,
		func() {
			tag := build()
			defer f.Cue(stage.Crash, "web", tag, "local-2")()
			wantVerdict(t, shop.Apply(failed, tag), events.Failed)
		},
		func() { f.Report(passed, "rollback", "shop") },
		func() {
			shop.Begin(build())
			f.Forget()
			good()
		},
		func() { f.Report(passed, "restart", "shop") },
		func() { wantVerdict(t, shop.Apply(failed, build(), "--sequence", "0"), events.Rejected) },
	}
	good()
	f.AwaitRoute(f.Gateway(), "v1")
	traffic := load.Start(load.Config{URL: f.Gateway(), Requests: 1, Streams: 1, Sockets: 1, Length: time.Second})
	defer traffic.Stop()

	usage := newUsage(t, f)
	for began := time.Now(); len(usage.samples) == 0 || time.Since(began) < *soakFor; {
		for _, release := range round {
			next := time.After(min(soakPace, *soakFor))
			release()
			f.Forget()
			<-next
		}
		usage.sample(time.Since(began))
	}

	result := traffic.Stop()
	t.Logf("%s; %d events sent to the webhook; %d warnings and %d errors logged",
		result, delivered.Load(), strings.Count(up.Stderr(), "level=WARN"), strings.Count(up.Stderr(), "level=ERROR"))
	if result.Err() != nil {
		t.Errorf("work was lost:\n%v", result.Err())
	}
	f.AwaitServing(fmt.Sprintf("web v%d local-1", builds-1), fmt.Sprintf("web v%d local-2", builds-1))
	usage.judge()
}

// limitEvents does as an operator would with `nats stream edit`.
func limitEvents(t *testing.T, f *rig.Fleet, bytes int64) {
	js, err := jetstream.New(f.Connect())
	rig.Check(t, err)
	stream, err := js.Stream(t.Context(), events.Stream)
	rig.Check(t, err)
	config := stream.CachedInfo().Config
	config.MaxBytes = bytes
	_, err = js.UpdateStream(t.Context(), config)
	rig.Check(t, err)
}
