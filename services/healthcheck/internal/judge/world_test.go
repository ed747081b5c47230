package judge

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// tester is what testing.T and rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A world plays provisioner, clock and server to one instance. Checks are told
// apart by their paths, and pass unless outcomes says otherwise.
type world struct {
	t        tester
	in       *Instance
	now      time.Time
	target   protocol.Target
	outcomes map[string]Outcome
	probes   map[string]int
}

func check(path string) manifest.Check {
	return manifest.Check{
		HTTP:     &manifest.HTTPCheck{Path: path},
		Interval: manifest.Duration(10 * time.Second), Failures: 3, Successes: 1, Continuous: true,
	}
}

func newWorld(t tester, checks ...manifest.Check) *world {
	w := &world{t: t, now: time.Unix(1e9, 0).UTC(), outcomes: map[string]Outcome{}, probes: map[string]int{}}
	w.in = Resume(Snapshot{}, w.now)
	w.target = protocol.Target{Instance: "api-1", Spec: manifest.Resource{
		StartupTimeout: manifest.Duration(time.Minute), MinUptime: manifest.Duration(2 * time.Second),
	}}
	return w.setChecks(checks...).start()
}

// healthyWorld returns a world whose instance has just passed startup.
func healthyWorld(t tester, checks ...manifest.Check) *world {
	w := newWorld(t, checks...).show().pass(time.Second)
	w.expect("starting healthy")
	return w
}

func (w *world) setChecks(checks ...manifest.Check) *world {
	w.target.Spec.Ports = map[string]manifest.Port{"http": {Checks: checks}}
	return w
}

func (w *world) start() *world {
	w.target.Run, w.target.StartedAt = w.target.Run+1, w.now
	return w.become(events.InstanceRunning)
}

func (w *world) crash() *world {
	w.target.Failures++
	w.target.Error = fmt.Sprintf("run %d crashed", w.target.Run)
	return w.become(events.InstanceRestarting)
}

func (w *world) become(state events.InstanceState) *world {
	w.target.State = state
	return w
}

// show lets the instance see the target. What came before goes unseen.
func (w *world) show() *world {
	w.in.Observe(w.target, w.now)
	return w
}

// restart brings the instance back from its stored form.
func (w *world) restart() *world {
	var m Snapshot
	stored, err := json.Marshal(w.in.Snapshot())
	if err != nil || json.Unmarshal(stored, &m) != nil {
		w.t.Fatalf("the memory does not read back: %s, %v", stored, err)
	}
	w.in = Resume(m, w.now)
	return w
}

// pass lets time go by, waking the instance only when it has asked for that.
func (w *world) pass(d time.Duration) *world {
	for end := w.now.Add(d); ; {
		for _, c := range w.in.Advance(w.now) {
			w.answer(c)
		}
		next, ok := w.in.Next(w.now)
		if !ok || next.After(end) {
			w.now = end
			return w
		}
		if !next.After(w.now) {
			w.t.Fatalf("it asks to be woken at once, with nothing to do")
		}
		w.now = next
	}
}

func (w *world) answer(c *Check) {
	path := c.Check.HTTP.Path
	w.probes[path]++
	outcome, ok := w.outcomes[path]
	if !ok {
		outcome = Passed
	}
	w.in.Record(c, Result{Outcome: outcome, Answer: path + " failed"}, w.now)
}

// passProbes lets time go by until path has been probed n more times.
func (w *world) passProbes(path string, n int) *world {
	for want := w.probes[path] + n; w.probes[path] < want; {
		w.pass(10 * time.Millisecond)
	}
	return w
}

// expect compares the states entered since it was last called with want.
func (w *world) expect(want string) {
	w.t.Helper()
	var entered []string
	for _, t := range w.in.Transitions() {
		entered = append(entered, string(t.To))
	}
	if got := strings.Join(entered, " "); got != want {
		w.t.Fatalf("it became %q, want %q", got, want)
	}
}

// expectVerdict takes Run, and Checks if unset, to be those of the target.
func (w *world) expectVerdict(want protocol.Verdict) {
	w.t.Helper()
	want.Run = w.target.Run
	if want.Checks == "" {
		want.Checks = protocol.ChecksDigest(w.target.Spec)
	}
	got := w.in.Snapshot().Verdict
	if want.Reason == "" {
		got.Reason = ""
	}
	if got != want {
		w.t.Fatalf("\n got %+v\nwant %+v", got, want)
	}
}
