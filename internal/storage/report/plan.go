package report

import (
	"fmt"
	"strings"

	"github.com/drover-fleet/drover/internal/planning"
)

// PlanMarkdown returns a plan for a pull request, within the size of a report.
func PlanMarkdown(plan planning.Plan) string {
	var p page
	fmt.Fprintf(&p, "## Plan for %s: %d new, %d changed, %d removed, %d unchanged\n",
		code(plan.App), len(plan.New), len(plan.Changed), len(plan.Removed), len(plan.Unchanged))
	if plan.Target != "" {
		p.paragraph("Back to release " + code(plan.Target) + ".")
	}
	list(&p, reasonBudget, "\n", "warning", plan.Warnings, func(s string) string { return "- **Warning:** " + text(s) + "\n" })
	shared := Report{Diff: plan.Diff, LeftOut: plan.LeftOut}
	shared.writeChanges(&p)
	if p.heading("Steps"); len(plan.Steps) == 0 {
		p.paragraph(WhyNoSteps(plan))
	}
	list(&p, actionsBudget, table("Resource", "Host", "Step"), "step", plan.Steps, func(s planning.PlanStep) string {
		return row(code(s.Resource), code(s.Host), text(s.Description))
	})
	if len(plan.Drains) > 0 {
		p.heading("Drains")
		p.paragraph("The release cordons " + count(len(plan.Cordons), "instance") + ".")
	}
	list(&p, drainingBudget, table("Resource", "Drains"), "resource", plan.Drains, func(d planning.PlanDrain) string {
		return row(code(d.Resource), text(d.Description))
	})
	shared.writeLeftOut(&p)
	return strings.ReplaceAll(p.String(), "_Cut to fit: report.json has", "_Cut to fit: `drover plan` shows")
}

// WhyNoSteps returns the sentence that stands for the steps of a plan that has none.
// There is nothing to do only if the rest of the plan is empty too.
func WhyNoSteps(plan planning.Plan) string {
	switch {
	case len(plan.LeftOut) > 0:
		return "No steps: see what is left out."
	case len(plan.New)+len(plan.Changed)+len(plan.Removed) > 0:
		return "No instance starts or stops: the release only records the change."
	}
	return "Nothing to do."
}
