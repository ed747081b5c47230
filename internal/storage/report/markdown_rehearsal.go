package report

import (
	"fmt"

	"github.com/drover-fleet/drover/pkg/events"
)

func (r *Report) writeIdentity(p *page) {
	if r.Identity == nil {
		return
	}
	p.heading("Rehearsal")
	facts := fmt.Sprintf("- **Temporary app:** %s\n- **Fleet:** %s\n- **Manifest:** %s\n- **Selected:** %s",
		code(r.TemporaryApp), code(r.Identity.Fleet), code(r.Identity.Manifest), spans(namesBudget, r.SelectedActions))
	if r.Resumes != "" {
		facts += "\n- **Resumes:** " + code(r.Resumes)
	}
	p.paragraph(facts)
}

// writeRemoval stands in for the cleanup of an ordinary release.
func (r *Report) writeRemoval(p *page) {
	if !r.Status.Ended() {
		return
	}
	p.heading("Cleanup")
	stopped := "Stopped " + count(len(r.Cleanup.Stopped), "instance")
	if r.Cleanup.Status != CleanupFailed {
		p.paragraph(stopped + ". Nothing is left of " + code(r.TemporaryApp) + ".")
		return
	}
	p.paragraph(stopped + ". **This was left** as the rehearsal ended. The fleet keeps trying, and `drover status` has an alert until it is gone.")
	list(p, drainingBudget, table("Kind", "Name", "Host", "Why"), "leftover", r.Cleanup.Left, func(l events.Leftover) string {
		return row(text(l.Kind), code(l.Name), code(l.Host), text(l.Reason))
	})
}
