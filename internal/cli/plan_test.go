package cli

import (
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/storage/report"
	"github.com/drover-fleet/drover/pkg/events"
)

func TestOnlyAnEmptyPlanHasNothingToDo(t *testing.T) {
	t.Parallel()
	web := []string{"web"}
	for name, plan := range map[string]planning.Plan{
		"empty":    {Diff: events.Diff{Unchanged: web}},
		"new":      {Diff: events.Diff{New: web}},
		"changed":  {Diff: events.Diff{Changed: web}},
		"removed":  {Diff: events.Diff{Removed: web}},
		"left out": {Diff: events.Diff{Unchanged: web}, LeftOut: []events.Omission{{Resource: "web", Reason: "unhealthy"}}},
		"steps":    {Diff: events.Diff{Unchanged: web}, Steps: []planning.PlanStep{{Description: "start web"}}},
	} {
		var text strings.Builder
		(&program{stdout: &text}).printPlan(plan)
		for _, shown := range []string{text.String(), report.PlanMarkdown(plan)} {
			if strings.Contains(shown, "Nothing to do") != (name == "empty") {
				t.Errorf("%s:\n%s", name, shown)
			}
		}
	}
}
