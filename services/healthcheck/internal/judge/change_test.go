package judge

import (
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
)

var serving = protocol.Verdict{Health: events.Healthy, Started: true}

// refusingWorld returns a world whose instance has refused "typo" for "old".
func refusingWorld(t *testing.T) *world {
	w := healthyWorld(t, check("old"))
	w.outcomes["typo"] = Failed
	undecided := w.in.Snapshot().Verdict
	w.setChecks(check("typo")).show().passProbes("typo", 2).expectVerdict(undecided)
	w.passProbes("typo", 1).expectVerdict(protocol.Verdict{Health: events.Healthy, Started: true, Refused: "typo failed"})
	w.expect("")
	return w
}

func TestNewChecksThatPassTakeOver(t *testing.T) {
	w := healthyWorld(t, check("old"))
	w.setChecks(check("new")).show().pass(0).expectVerdict(serving)
	w.outcomes["old"] = Failed
	w.pass(time.Minute).expect("")
	w.outcomes["new"] = Failed
	w.pass(time.Minute).expect("unhealthy")
}

func TestRefusalLeavesTheOldChecksInForce(t *testing.T) {
	w := refusingWorld(t).restart()
	w.outcomes["old"] = Failed
	w.pass(time.Minute).expect("unhealthy")
	w.expectVerdict(protocol.Verdict{Health: events.Unhealthy, Reason: "old failed", Started: true, Refused: "typo failed"})
}

func TestRefusalEndsWhenTheSpecGoesBack(t *testing.T) {
	refusingWorld(t).setChecks(check("old")).show().expectVerdict(serving)
}

func TestRefusalEndsWhenTheChecksPass(t *testing.T) {
	w := refusingWorld(t).pass(time.Hour)
	delete(w.outcomes, "typo")
	w.pass(10 * time.Second).expectVerdict(serving)
}

func TestStartupTakesNewChecksAsTheyCome(t *testing.T) {
	w := newWorld(t, check("typo"))
	w.outcomes["typo"] = Failed
	w.show().pass(time.Second).setChecks(check("fixed")).show().expectVerdict(protocol.Verdict{Health: events.Starting})
	w.pass(0).expect("starting healthy")
}

func TestChecksComeAndGo(t *testing.T) {
	w := healthyWorld(t, check("a"))
	w.setChecks().show().expect("unchecked")
	w.setChecks(check("a")).show().pass(0).expect("healthy")
}

func TestUnchangedStartupOnlyCheckIsNotAskedAgain(t *testing.T) {
	once := check("once")
	once.Continuous = false
	w := healthyWorld(t, once)
	w.outcomes["once"] = Failed
	w.setChecks(once, check("new")).show().pass(time.Second).expectVerdict(serving)
}
