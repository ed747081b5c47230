package cli

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/text/plain"
	"github.com/drover-fleet/drover/pkg/events"
)

// The bounds on what is shown of a job, so that none floods a terminal or a CI log. It is read
// every jobPoll until jobLines have been shown. From then on, only its last jobTail lines are
// shown, every slowJobPoll and at its end.
const (
	jobLines     = 1000
	jobTail      = 20
	jobLineBytes = 2000
	jobPoll      = 500 * time.Millisecond
	slowJobPoll  = 30 * time.Second
)

// A jobWatch shows the output of a release's jobs among its progress. Its methods belong to
// one goroutine.
type jobWatch struct {
	fleet remote
	view  *progress
	// finish has a function for each job that has been seen. It shows the rest of the job's
	// output, once, and reports whether there was any and it was read to its end.
	finish map[events.Job]func() bool
}

// event shows one event of a release, after the last output of any job that it ends.
func (w *jobWatch) event(ctx context.Context, e events.Event) {
	if finished, err := events.As[events.ActionFinished](e); err == nil && finished.Details.Step == events.StepRun {
		job := events.Job{Resource: finished.Details.Resource, Instance: finished.Details.Instance, Host: finished.Details.Host}
		// A short job may end before the release has said that it waits for it.
		if w.begin(ctx, finished.App, job); w.finish[job]() {
			finished.Details.Logs = nil
		}
		w.view.action(finished.Action)
		return
	}
	w.view.event(e)
	if change, err := events.As[events.ReleaseChanged](e); err == nil {
		w.finishAllBut(change.Jobs...)
		for _, job := range change.Jobs {
			w.begin(ctx, change.App, job)
		}
	}
}

func (w *jobWatch) begin(ctx context.Context, app string, job events.Job) {
	if w.finish[job] != nil {
		return
	}
	output := &jobOutput{fleet: w.fleet, view: w.view, query: client.LogQuery{
		App: app, Resource: job.Resource, Instance: job.Instance, Hosts: []string{job.Host}, After: new(int64(0)),
	}}
	ended := make(chan struct{})
	var following sync.WaitGroup
	following.Go(func() { output.follow(ctx, ended) })
	w.finish[job] = sync.OnceValue(func() bool {
		close(ended)
		following.Wait()
		return output.complete && output.shown > 0
	})
}

func (w *jobWatch) finishAllBut(spared ...events.Job) {
	for job, finish := range w.finish {
		if !slices.Contains(spared, job) {
			finish()
		}
	}
}

// A jobOutput is how far one job has been shown.
type jobOutput struct {
	fleet  remote
	view   *progress
	query  client.LogQuery
	joiner client.LineJoiner
	shown  int
	// complete is true if the last read went well.
	complete bool
}

func (o *jobOutput) follow(ctx context.Context, ended <-chan struct{}) {
	for ctx.Err() == nil {
		pause := jobPoll
		if o.shown >= jobLines {
			pause = slowJobPoll
		}
		select {
		case <-ctx.Done():
		case <-ended:
			o.read(ctx, 0)
			return
		case <-time.After(pause):
			o.read(ctx, client.LinePatience)
		}
	}
}

// read shows what is new. A failure costs nothing, since the next read asks for the same, and
// the release itself names a host that is gone.
func (o *jobOutput) read(ctx context.Context, patience time.Duration) {
	const timeout = 15 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var lines []client.LogLine
	o.complete = o.fleet.Logs(ctx, o.query, func(page client.LogPage) error {
		lines, o.query.After = page.Lines, new(max(*o.query.After, page.Position))
		return nil
	}) == nil
	lines = o.joiner.Join(lines, patience)

	mark := "  " + o.query.Resource + " │"
	if skipped := len(lines) - max(jobLines-o.shown, jobTail); skipped > 0 {
		o.view.line(yellow, "!", fmt.Sprintf("%s left out here: see `drover logs %s/%s --instance %s --tail N`",
			plain.Count(skipped, "line"), o.query.App, o.query.Resource, o.query.Instance))
		lines = lines[skipped:]
	}
	for _, line := range lines {
		o.view.line(faint, mark, plain.Clip(line.Line, jobLineBytes))
	}
	o.shown += len(lines)
}
