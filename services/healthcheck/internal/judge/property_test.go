package judge

import (
	"flag"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// A history is a world in which anything happens in any order, and a subscriber
// that follows it.
type history struct {
	*world
	probing []*Check
	health  events.Health
	count   int
}

func anyChecks(t *rapid.T) (checks []manifest.Check) {
	for _, path := range rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b"}), 0, 3).Draw(t, "paths") {
		c := check(path)
		c.Failures, c.Successes = rapid.IntRange(1, 2).Draw(t, "failures"), rapid.IntRange(1, 2).Draw(t, "successes")
		c.Continuous = rapid.Bool().Draw(t, "continuous")
		checks = append(checks, c)
	}
	return checks
}

func (h *history) advance(t *rapid.T) {
	h.now = h.now.Add(rapid.SampledFrom([]time.Duration{0, firstRetry, 10 * time.Second, time.Minute}).Draw(t, "wait"))
	for _, c := range h.in.Advance(h.now) {
		if slices.Contains(h.probing, c) || !running(h.in.target) {
			t.Fatalf("a probe overlaps itself, or has no process to ask")
		}
		h.probing = append(h.probing, c)
	}
}

func (h *history) record(t *rapid.T) {
	for _, c := range h.probing {
		outcome := rapid.SampledFrom([]Outcome{Passed, Failed, Unknown}).Draw(t, "outcome")
		h.in.Record(c, Result{Outcome: outcome, Answer: "no"}, h.now)
	}
	h.probing = nil
}

func (h *history) provision(t *rapid.T) {
	rapid.SampledFrom([]func(){
		func() { h.start() },
		func() { h.crash() },
		func() { h.setChecks(anyChecks(t)...) },
		func() { h.become(events.InstanceRestarting) },
		func() { h.become(events.InstanceFailed) },
		func() { h.become(events.InstanceExited) },
		func() { h.become(events.InstanceStopping) },
	}).Draw(t, "change")()
	if rapid.Bool().Draw(t, "seen") {
		h.show()
	}
}

// repeat restarts the checker and shows it what it knew, which is no news.
func (h *history) repeat(*rapid.T) {
	before := h.in.Snapshot().Verdict
	h.restart().in.Observe(*h.in.target, h.now)
	h.expect("")
	if after := h.in.Snapshot().Verdict; after != before {
		h.t.Fatalf("a restart turned %+v into %+v", before, after)
	}
}

func (h *history) verify(t *rapid.T) {
	for _, next := range h.in.Transitions() {
		h.count++
		if next.From != h.health || next.To == next.From || next.Number != h.count || next.Reason == "" ||
			next.From == events.Stopped && next.To != events.Starting {
			t.Fatalf("%+v cannot be transition %d, from %s", next, h.count, h.health)
		}
		h.health = next.To
	}
	m := h.in.Snapshot()
	switch v := m.Verdict; {
	case v.Health != h.health || v.Run != m.Target.Run || v.Checks == "":
		t.Fatalf("the verdict is %+v, with run %d announced as %s", v, m.Target.Run, h.health)
	case v.Health.Good() && (!v.Started || !running(m.Target)):
		t.Fatalf("the verdict is %+v of a target that is %s", v, m.Target.State)
	case !v.Started && (v.Refused != "" || v.Checks != protocol.ChecksDigest(m.Target.Spec)):
		t.Fatalf("a run in startup does not have its spec's checks: %+v", v)
	case m.Target.State == events.InstanceStopping && v.Health != events.Stopped:
		t.Fatalf("a stopping instance is %s", v.Health)
	}
}

func TestTransitionsChain(t *testing.T) {
	// The same histories are tried every time, unless -rapid.seed asks for others.
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		h := &history{world: newWorld(t, anyChecks(t)...).show(), health: events.Stopped}
		t.Repeat(map[string]func(*rapid.T){
			"":          h.verify,
			"advance":   h.advance,
			"record":    h.record,
			"probe":     func(t *rapid.T) { h.advance(t); h.record(t) },
			"provision": h.provision,
			"repeat":    h.repeat,
		})
	})
}
