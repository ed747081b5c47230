package cli

import (
	"cmp"
	"errors"
	"os"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/storage/report"
	"github.com/drover-fleet/drover/pkg/events"
)

// ciSource returns the commit and the branch or tag that a CI job is running for.
func ciSource() events.Source {
	switch env := os.Getenv; {
	case env("GITHUB_ACTIONS") == "true":
		// For a pull request, the ref's name is such as 12/merge.
		return events.Source{Commit: env("GITHUB_SHA"), Branch: cmp.Or(env("GITHUB_HEAD_REF"), env("GITHUB_REF_NAME"))}
	case env("GITLAB_CI") == "true":
		return events.Source{Commit: env("CI_COMMIT_SHA"), Branch: env("CI_COMMIT_REF_NAME")}
	}
	return events.Source{}
}

// ciTraceParent returns the job's trace context, if it has one.
func ciTraceParent() string { return protocol.TraceParent(os.Getenv("TRACEPARENT")) }

// summarize adds a report to the job's summary, where there is one. Failing to is
// no reason to fail a release that passed.
func (p *program) summarize(r *report.Report) {
	path := os.Getenv("GITHUB_STEP_SUMMARY")
	if path == "" {
		return
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		_, err = file.WriteString("\n" + r.Markdown())
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		p.warn("drover: writing the job's summary: " + err.Error())
	}
}
