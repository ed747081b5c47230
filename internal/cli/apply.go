package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

type applyFlags struct {
	releaseFlags
	follow      followFlags
	data        events.ManifestChanged
	eventSource string
	eventID     string
	sequence    int64
}

func (p *program) applyCommand() *cobra.Command {
	var flags applyFlags
	command := &cobra.Command{
		Use:   "apply",
		Short: "Release a manifest and follow the release",
		Long: `Apply uploads a manifest's local artifacts, publishes a manifest-changed event
and follows the release. Killing it does not affect the release.

Under GitHub Actions and GitLab CI it picks up the commit and the branch. It
passes on TRACEPARENT, and adds the report to GITHUB_STEP_SUMMARY.`,
		Args: cobra.NoArgs,
		PreRun: func(command *cobra.Command, _ []string) {
			if command.Flags().Changed("sequence") {
				flags.data.Source.Sequence = &flags.sequence
			}
		},
		RunE: p.withManifest(&flags.manifestFlags, func(ctx context.Context, c remote, b *packedManifest) error {
			flags.scope.Only = byPosition(b.Manifest, flags.scope.Only)
			return p.apply(ctx, c, b, &flags)
		}),
	}
	flags.register(command)
	flags.follow.register(command, true)
	set := command.Flags()
	set.Int64Var(&flags.sequence, "sequence", 0, "a rising number, such as CI's run number; a lower one than before is rejected")
	set.BoolVar(&flags.data.ResetSequence, "reset-sequence", false, "accept a lower sequence, and go on from it")
	set.StringVar(&flags.eventSource, "source", "/drover/cli", "the event's source, within which sequences are compared")
	set.StringVar(&flags.eventID, "id", "", "the event's `ID`; a retry with the same one follows the same release (default: a new one)")
	set.StringVar(&flags.data.Source.Commit, "commit", "", "the commit to name in the report (default: the CI job's)")
	set.StringVar(&flags.data.Source.Branch, "branch", "", "the branch to name in the report (default: the CI job's)")
	return p.withJSON(command)
}

func (p *program) apply(ctx context.Context, c remote, b *packedManifest, flags *applyFlags) error {
	ctx, cancel := flags.follow.bound(ctx)
	defer cancel()
	e, err := flags.event(b.Manifest)
	if err != nil {
		return err
	}
	// A conflict does not stop the release: the planner judges it again, and records the verdict.
	plan, err := c.Plan(ctx, b.Manifest, flags.scope)
	if err != nil && protocol.KindOf(err) != protocol.Conflict {
		return err
	}
	for _, warning := range plan.Warnings {
		newProgress(p.stderr).line(yellow, "!", warning)
	}
	if err := client.CheckEvent(e, flags.data); err != nil {
		return err
	}
	if err := b.upload(ctx, c); err != nil {
		return err
	}
	trail, err := c.Submit(ctx, e)
	if err != nil {
		return err
	}
	return p.follow(ctx, c, trail, &flags.follow)
}

// event returns the event that asks for a release of m.
func (f *applyFlags) event(m *manifest.Manifest) (e events.Event, err error) {
	data, job := &f.data, ciSource()
	data.App, data.Only, data.Hosts = m.App, f.scope.Only, f.scope.Hosts
	data.Source.Commit, data.Source.Branch = cmp.Or(data.Source.Commit, job.Commit), cmp.Or(data.Source.Branch, job.Branch)
	if data.Manifest, err = json.Marshal(m); err != nil {
		return e, failure(err)
	}
	e = events.New(f.eventSource, cmp.Or(f.eventID, rand.Text()), time.Now(), *data)
	e.TraceParent = ciTraceParent()
	return e, nil
}
