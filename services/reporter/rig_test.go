package reporter

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/storage/report"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/events"
)

const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

// A rig plays the planner to a reporter, and folds what it sends to know what
// the reporter should write.
type rig struct {
	*testing.T
	server *bustest.Server
	conn   *bus.Conn
	dir    string
	logs   logs
	sent   int
	want   map[string]*report.Report
}

func newRig(t *testing.T) *rig {
	server := bustest.Start(t)
	r := &rig{T: t, server: server, conn: server.Connect(), dir: filepath.Join(t.TempDir(), "reports"), want: map[string]*report.Report{}}
	t.Cleanup(func() { t.Log(r.logs.text.String()) })
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) log() *slog.Logger { return slog.New(slog.NewTextHandler(&r.logs, nil)) }

// start runs a reporter until it is ready.
func (r *rig) start() (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	ready, done := make(chan struct{}), make(chan error)
	config := Config{Conn: r.server.Connect(), Dir: r.dir, Log: r.log(), Ready: func() { close(ready) }}
	go func() { done <- Run(ctx, config) }()
	stop = sync.OnceFunc(func() {
		cancel()
		r.must(<-done)
	})
	r.Cleanup(stop)
	<-ready
	return stop
}

func (r *rig) publish(release string, data events.Payload) events.Event {
	r.Helper()
	r.sent++
	e := events.New("/test", fmt.Sprint(r.sent), time.Unix(int64(r.sent), 0), data)
	e.Release, e.TraceParent = release, trace
	r.must(r.conn.Events.Publish(r.Context(), e))
	return e
}

func (r *rig) send(release string, payloads ...events.Payload) {
	r.Helper()
	if r.want[release] == nil {
		r.want[release] = new(report.Report)
	}
	for _, data := range payloads {
		r.must(r.want[release].Apply(r.publish(release, data)))
	}
}

var (
	begun    = events.ReleaseChanged{App: "shop", Kind: events.Apply, Status: events.Running, WaitingFor: []string{"api"}}
	finished = events.ReleaseFinished{App: "shop", Status: events.Passed}
)

func action(step events.Step, instance any) events.ActionFinished {
	return events.ActionFinished{App: "shop", Action: events.Action{
		Name: fmt.Sprint(step, "/", instance), Status: events.ActionPassed, Details: events.Details{Step: step, Instance: fmt.Sprint(instance)},
	}}
}

// await waits until the bucket and the files hold the fold of all that was sent.
func (r *rig) await(release string) {
	r.Helper()
	want, err := json.Marshal(r.want[release])
	r.must(err)
	same := func(got *report.Report) bool {
		encoded, err := json.Marshal(got)
		return err == nil && string(encoded) == string(want)
	}
	bustest.Eventually(r, "the report of "+release, func() bool {
		var filed report.Report
		content, _ := os.ReadFile(filepath.Join(r.dir, "shop", release, "report.json"))
		if json.Unmarshal(content, &filed) != nil || !same(&filed) {
			return false
		}
		stored, err := report.Load(r.Context(), r.conn.JetStream, release)
		return err == nil && same(stored)
	})
}

// announced returns every report.written, once nothing is left to fold.
func (r *rig) announced() (all []events.Event) {
	r.Helper()
	bustest.Eventually(r, "every event to be acknowledged", func() bool {
		consumer, err := r.conn.JetStream.Consumer(r.Context(), events.Stream, consumerName)
		return err == nil && consumer.CachedInfo().NumPending == 0 && consumer.CachedInfo().NumAckPending == 0
	})
	sub := events.Subscription{Subjects: []string{"drover.report.>"}, FromSequence: 1, StopAtEnd: true}
	r.must(r.conn.Events.Subscribe(r.Context(), sub, func(e events.Event) error {
		all = append(all, e)
		return nil
	}))
	return all
}

func (r *rig) wantAnnounced(n int) {
	r.Helper()
	if got := len(r.announced()); got != n {
		r.Errorf("got %d report.written events, want %d", got, n)
	}
}

func (r *rig) awaitLog(text string) {
	r.Helper()
	bustest.Eventually(r, "the log to say "+text, func() bool { return r.logs.count(text) > 0 })
}

type logs struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logs) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logs) count(text string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), text)
}
