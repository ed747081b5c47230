package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/drover-fleet/drover/pkg/events"
)

// What is shown of one failure, which must leave room for another.
const (
	evidenceBudget = 1_000 // the error, and the probe's answer
	logLines       = 15
)

var results = map[events.ActionStatus]string{
	events.ActionPassed: "passed", events.ActionFailed: "**failed**", events.ActionSkipped: "_skipped_",
}

func (r *Report) writeActions(p *page) {
	if len(r.Actions) == 0 {
		return
	}
	totals := map[events.ActionStatus]int{}
	for _, a := range r.Actions {
		totals[a.Status]++
	}
	var summary []string
	for _, status := range []events.ActionStatus{events.ActionPassed, events.ActionFailed, events.ActionSkipped} {
		if totals[status] > 0 {
			summary = append(summary, fmt.Sprintf("%d %s", totals[status], status))
		}
	}
	p.heading("Actions")
	p.paragraph(strings.Join(summary, ", ") + ".")
	list(p, actionsBudget, table("Action", "Result", "Took"), "action", r.Actions, func(a events.Action) string {
		result := cmp.Or(results[a.Status], code(string(a.Status)))
		if a.Status == events.ActionSkipped && a.Error != "" {
			result += ": " + text(a.Error)
		}
		if len(a.Details.Warnings) > 0 {
			result += "; " + text(strings.Join(a.Details.Warnings, "; "))
		}
		return row(title(a), result, took(time.Duration(a.DurationSeconds*float64(time.Second))))
	})
}

func title(a events.Action) string { return text(cmp.Or(a.Description, a.Name)) }

func (r *Report) writeFailures(p *page) {
	var failed []events.Action
	for _, a := range r.Actions {
		if a.Status == events.ActionFailed {
			failed = append(failed, a)
		}
	}
	list(p, failuresBudget, "\n### Failures\n", "failure", failed, failure)
}

func failure(a events.Action) string {
	var p page
	p.paragraph("#### " + title(a))
	var facts []string
	if a.Details.Instance != "" {
		facts = append(facts, "- **Instance:** "+code(a.Details.Instance))
	}
	if a.Details.Host != "" {
		facts = append(facts, "- **Host:** "+code(a.Details.Host))
	}
	if a.Details.ExitCode != nil {
		facts = append(facts, fmt.Sprintf("- **Exit code:** %d", *a.Details.ExitCode))
	}
	if len(facts) > 0 {
		p.paragraph(strings.Join(facts, "\n"))
	}
	if a.Error != "" {
		p.WriteString("\n" + excerpt(a.Error, evidenceBudget))
	}
	if !strings.Contains(a.Error, a.Details.Probe) {
		p.WriteString("\nThe last probe:\n\n" + excerpt(a.Details.Probe, evidenceBudget))
	}
	if logs := a.Details.Logs; len(logs) > logLines {
		fmt.Fprintf(&p, "\nThe last %d of the %d log lines in report.json:\n\n%s", logLines, len(logs), block(logs[len(logs)-logLines:]))
	} else if len(logs) > 0 {
		p.WriteString("\nThe last log lines:\n\n" + block(logs))
	}
	return p.String()
}
