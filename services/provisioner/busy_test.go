package provisioner

import (
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/wire"
	"github.com/drover-fleet/drover/pkg/manifest"
)

const often = manifest.Duration(20 * time.Millisecond)

func TestBusyProbesFollowTheWork(t *testing.T) {
	type step struct {
		answer string
		state  wire.WorkState
		reason string
	}
	tests := map[string]struct {
		busy  manifest.Busy
		steps []step
	}{
		"http": {manifest.Busy{HTTP: request("GET", "/busy")}, []step{
			{"bad key " + token, wire.WorkUnknown, `its busy probe cannot be read: GET /busy: expected a count, got status 200 and "bad key ***"`},
			{" 3\n", wire.WorkBusy, "its busy probe counts 3"},
			{"0\n", wire.WorkIdle, ""},
			{"", wire.WorkUnknown, "no body"},
		}},
		"metric": {manifest.Busy{Metric: &manifest.Metric{Port: "http", Path: "/busy", Names: []string{"running", "waiting"}}}, []step{
			{"running 0\n", wire.WorkUnknown, "the gauge waiting"},
			{"running{gpu=\"0\"} 1\nrunning{gpu=\"1\"} 2\nwaiting 4\n", wire.WorkBusy, "its busy probe counts 7"},
			{"running 0\nwaiting 0\n", wire.WorkIdle, ""},
		}},
		"exec": {manifest.Busy{Exec: shellLine(`. "$SHARED/busy"`)}, []step{
			{`echo "job $TOKEN"; exit 1`, wire.WorkBusy, `exit code 1 and "job ***"`},
			{"exit 0", wire.WorkIdle, ""},
		}},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			spec := r.webService()
			tt.busy.Interval, tt.busy.Timeout = often, ample
			spec.Secrets, spec.Drain.Busy = secrets, &tt.busy
			r.launch("a", spec)
			r.ask(wire.WantDrain, true)
			for _, step := range tt.steps {
				if step.state == wire.WorkIdle && r.everSaid(wire.WorkIdle, 1) {
					t.Error("it was called idle too soon")
				}
				r.share("busy", step.answer)
				r.awaitWork(step.state, step.reason)
			}
		})
	}
}

func TestAProbeThatHangsIsUnreadable(t *testing.T) {
	r := newRig(t)
	spec := service("echo ready; sleep 600")
	spec.Drain.Busy = &manifest.Busy{Exec: shellLine("cue never"), Interval: ample, Timeout: often}
	r.launch("a", spec)
	r.ask(wire.WantDrain, true)
	r.awaitWork(wire.WorkUnknown, "did not finish within 20ms")
}

func TestANewRoundNeedsANewProbe(t *testing.T) {
	r := newRig(t)
	spec := service("echo ready; sleep 600")
	spec.Drain.Busy = &manifest.Busy{Exec: shellLine(`note begin; cue answer; rm "$SHARED/answer"; note end`), Interval: ample, Timeout: ample}
	r.launch("a", spec)
	r.ask(wire.WantDrain, true)
	r.awaitNotes("begin")
	r.ask(wire.WantDrain, true)
	r.awaitWork(wire.WorkUnknown, "yet to answer")

	r.cue("answer")
	r.until("a", "the first round's answer", func(o wire.Observation) bool { return o.Work == wire.Work{Round: 1, State: wire.WorkIdle} })
	r.awaitNotes("begin end begin")
	equal(t, "idle in the second round", r.everSaid(wire.WorkIdle, 2), false)
	r.cue("answer")
	r.awaitWork(wire.WorkIdle, "")

	// What an earlier provisioner found is not passed off as news.
	r.whileDown(func() {})
	r.awaitWork(wire.WorkUnknown, "yet to answer")
}

func TestAProbeHoldsUpNothing(t *testing.T) {
	r := newRig(t)
	spec := service("echo ready; sleep 600")
	spec.Drain = manifest.Drain{
		Quiet: noting("quiet"), Resume: noting("resume"),
		Busy: &manifest.Busy{Exec: shellLine("note probe; cue never"), Interval: ample, Timeout: ample},
	}
	r.launch("a", spec)
	r.ask(wire.WantDrain, true)
	r.awaitNotes("quiet probe")
	r.ask(wire.WantRun, false)
	r.awaitWork(wire.WorkOpen, "")

	r.ask(wire.WantDrain, true)
	r.awaitNotes("quiet probe resume quiet probe")
	r.want("a", wire.WantStop)
	equal(t, "work", r.await("a", "stopped").Work, wire.Work{Round: 3, State: wire.WorkGone})
}
