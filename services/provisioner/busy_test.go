package provisioner

import (
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/manifest"
)

const often = manifest.Duration(20 * time.Millisecond)

func TestBusyProbesFollowTheWork(t *testing.T) {
	type step struct {
		answer string
		state  protocol.WorkState
		reason string
	}
	tests := map[string]struct {
		busy  manifest.Busy
		steps []step
	}{
		"http": {manifest.Busy{HTTP: request("GET", "/busy")}, []step{
			{"bad key " + token, protocol.WorkUnknown, `its busy probe cannot be read: GET /busy: expected a count, got status 200 and "bad key ***"`},
			{" 3\n", protocol.WorkBusy, "its busy probe counts 3"},
			{"0\n", protocol.WorkIdle, ""},
			{"", protocol.WorkUnknown, "no body"},
		}},
		"metric": {manifest.Busy{Metric: &manifest.Metric{Port: "http", Path: "/busy", Names: []string{"running", "waiting"}}}, []step{
			{"running 0\n", protocol.WorkUnknown, "the gauge waiting"},
			{"running{gpu=\"0\"} 1\nrunning{gpu=\"1\"} 2\nwaiting 4\n", protocol.WorkBusy, "its busy probe counts 7"},
			{"running 0\nwaiting 0\n", protocol.WorkIdle, ""},
		}},
		"exec": {manifest.Busy{Exec: shellLine(`. "$SHARED/busy"`)}, []step{
			{`echo "job $TOKEN"; exit 1`, protocol.WorkBusy, `exit code 1 and "job ***"`},
			{"exit 0", protocol.WorkIdle, ""},
		}},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			spec := r.webService()
			tt.busy.Interval, tt.busy.Timeout = often, ample
			spec.Secrets, spec.Drain.Busy = secrets, &tt.busy
			r.launch("a", spec)
			r.ask(protocol.WantDrain, true)
			for _, step := range tt.steps {
				if step.state == protocol.WorkIdle && r.everSaid(protocol.WorkIdle, 1) {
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
	r.ask(protocol.WantDrain, true)
	r.awaitWork(protocol.WorkUnknown, "did not finish within 20ms")
}

func TestANewRoundNeedsANewProbe(t *testing.T) {
	r := newRig(t)
	spec := service("echo ready; sleep 600")
	spec.Drain.Busy = &manifest.Busy{Exec: shellLine(`note begin; cue answer; rm "$SHARED/answer"; note end`), Interval: ample, Timeout: ample}
	r.launch("a", spec)
	r.ask(protocol.WantDrain, true)
	r.awaitNotes("begin")
	r.ask(protocol.WantDrain, true)
	r.awaitWork(protocol.WorkUnknown, "yet to answer")

	r.cue("answer")
	r.until("a", "the first round's answer", func(o protocol.Observation) bool { return o.Work == protocol.Work{Round: 1, State: protocol.WorkIdle} })
	r.awaitNotes("begin end begin")
	equal(t, "idle in the second round", r.everSaid(protocol.WorkIdle, 2), false)
	r.cue("answer")
	r.awaitWork(protocol.WorkIdle, "")

	// What an earlier provisioner found is not passed off as news.
	r.whileDown(func() {})
	r.awaitWork(protocol.WorkUnknown, "yet to answer")
}

func TestAProbeHoldsUpNothing(t *testing.T) {
	r := newRig(t)
	spec := service("echo ready; sleep 600")
	spec.Drain = manifest.Drain{
		Quiet: noting("quiet"), Resume: noting("resume"),
		Busy: &manifest.Busy{Exec: shellLine("note probe; cue never"), Interval: ample, Timeout: ample},
	}
	r.launch("a", spec)
	r.ask(protocol.WantDrain, true)
	r.awaitNotes("quiet probe")
	r.ask(protocol.WantRun, false)
	r.awaitWork(protocol.WorkOpen, "")

	r.ask(protocol.WantDrain, true)
	r.awaitNotes("quiet probe resume quiet probe")
	r.want("a", protocol.WantStop)
	equal(t, "work", r.await("a", "stopped").Work, protocol.Work{Round: 3, State: protocol.WorkGone})
}
