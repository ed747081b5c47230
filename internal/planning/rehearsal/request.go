// Package rehearsal deploys a manifest as a temporary copy of its app, verifies it,
// removes it, and proves that nothing is left.
package rehearsal

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning/draft"
	"github.com/drover-fleet/drover/internal/planning/placement"
	"github.com/drover-fleet/drover/internal/planning/rollout"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/text/names"
	"github.com/drover-fleet/drover/internal/text/plain"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// The defaults of [protocol.RehearsalOptions].
const (
	DefaultTimeout        = 2 * time.Hour
	DefaultCleanupTimeout = 10 * time.Minute
)

// The actions of a rehearsal, in order.
const (
	actPreflight = string(events.StepPreflight)
	actBaseline  = string(events.StepBaseline)
	actDeploy    = string(events.StepDeploy)
	actVerify    = string(events.StepVerify) + "/" // and the name of each in the manifest
	actDestroy   = string(events.StepDestroy)
	actFinal     = string(events.StepFinalInventory)
)

// Request asks for a manifest to be deployed as a temporary app, verified and
// removed. The planner takes every step, so nothing depends on who asked.
type Request struct {
	// Release is the rehearsal's id. Asking twice with the same is harmless.
	Release     string
	TraceParent string
	Manifest    *manifest.Manifest
	protocol.RehearsalOptions
}

// Apply implements planning.Input.
func (in Request) Apply(d *draft.Draft) error {
	if d.Release(in.Release) != nil {
		return nil
	}
	if err := d.Meta.CheckRecovered(); err != nil {
		return err
	}
	m := in.Manifest
	public := events.Rehearsal{TemporaryApp: copyName(m.App, in.Release), Identity: in.identity(d.Meta.Fleet), Resumes: in.Resume}
	if err := cmp.Or(Check(m, in.RehearsalOptions), names.Check("app", public.TemporaryApp), checkResume(d.State, m.App, public)); err != nil {
		return err
	}
	if d.Apps[public.TemporaryApp] != nil {
		return protocol.Conflict.Errorf("there is an app named %s already", public.TemporaryApp)
	}
	actions := actionsOf(m)
	release := &fleet.Release{
		ID: in.Release, Kind: events.Rehearse, Version: m.Version, TraceParent: protocol.TraceParent(in.TraceParent),
		Source: events.Source{Commit: public.Identity.Commit, Branch: plain.Clip(in.Branch, 256)},
		Rehearsal: &fleet.Rehearsal{
			Rehearsal: public, Expect: in.Expect, Todo: actions, Since: d.Now, Subset: len(public.Identity.Actions) < len(actions),
			Deadline: d.Now.Add(cmp.Or(in.Timeout.Std(), DefaultTimeout)), CleanupTimeout: cmp.Or(in.CleanupTimeout.Std(), DefaultCleanupTimeout),
		},
	}
	rollout.Register(d, d.EnsureApp(m.App), release)
	release.Status = events.Running
	d.Announce(release)
	openCopy(d, release, m)
	return nil
}

func (in Request) identity(fleetID string) events.Identity {
	text, _ := json.Marshal(in.Manifest) //nolint:errchkjson // It was read from JSON or YAML.
	actions := actionsOf(in.Manifest)
	if len(in.Actions) > 0 {
		actions = slices.DeleteFunc(actions, func(action string) bool {
			return !slices.ContainsFunc(in.Actions, func(word string) bool { return selects(word, action) })
		})
	}
	return events.Identity{Manifest: fmt.Sprintf("sha256:%x", sha256.Sum256(text)), Commit: plain.Clip(in.Commit, 256), Fleet: fleetID, Actions: actions}
}

func actionsOf(m *manifest.Manifest) []string {
	actions := []string{actPreflight, actBaseline, actDeploy}
	for _, v := range m.Verify {
		actions = append(actions, actVerify+v.Name)
	}
	return append(actions, actDestroy, actFinal)
}

// selects reports whether a word names an action. "verify" names each of those.
func selects(word, action string) bool { return word == action || strings.HasPrefix(action, word+"/") }

// Check says what is wrong with a rehearsal in itself. Senders ask too,
// so as to refuse it before anything is uploaded.
func Check(m *manifest.Manifest, o protocol.RehearsalOptions) error {
	actions, deploys := actionsOf(m), len(o.Actions) == 0
	for _, word := range o.Actions {
		if !slices.ContainsFunc(actions, func(action string) bool { return selects(word, action) }) {
			return protocol.Invalid.Errorf("a rehearsal of %s has no action %.80q; it has %s", m.App, word, strings.Join(actions, ", "))
		}
		deploys = deploys || word == actDeploy || strings.HasPrefix(word+"/", actVerify)
	}
	switch risks := risksOf(m); {
	case o.Timeout < 0 || o.CleanupTimeout < 0:
		return protocol.Invalid.Errorf("a timeout cannot be negative")
	case max(len(o.Expect.Fleet), len(o.Expect.Commit), len(o.Expect.Branch)) > 256:
		return protocol.Invalid.Errorf("an expected fleet, commit or branch can have 256 bytes")
	case deploys && len(risks) > 0 && !o.Confirmed:
		return protocol.Invalid.Errorf("this rehearsal can reach real systems or cost money: %s; add --yes to go ahead", plain.List(risks))
	}
	return placement.CheckUploaded(m)
}

// checkResume refuses to go on from a rehearsal of something else.
func checkResume(s *fleet.State, app string, next events.Rehearsal) error {
	if next.Resumes == "" {
		return nil
	}
	// Another app's rehearsal counts as unknown, since a token may not cover them.
	earlier := s.Release(next.Resumes)
	if earlier == nil || earlier.Rehearsal == nil || earlier.App != app {
		return protocol.NotFound.Errorf("fleet %s has no rehearsal %.80q of %s; `drover releases %[3]s` lists them", s.Meta.Fleet, next.Resumes, app)
	}
	was, now := earlier.Rehearsal.Identity, next.Identity
	var differences []string
	for _, field := range [][3]string{
		{"manifest", was.Manifest, now.Manifest},
		{"commit", was.Commit, now.Commit},
		{"fleet", was.Fleet, now.Fleet},
		{"actions", strings.Join(was.Actions, ","), strings.Join(now.Actions, ",")},
	} {
		if field[1] != field[2] {
			differences = append(differences, fmt.Sprintf("its %s changed from %s to %s", field[0], cmp.Or(field[1], "none"), cmp.Or(field[2], "none")))
		}
	}
	if len(differences) > 0 {
		return protocol.Conflict.Errorf("rehearsal %s cannot be resumed: %s", earlier.ID, strings.Join(differences, "; "))
	}
	return nil
}

// Cancel sends a rehearsal straight on to its cleanup.
func Cancel(d *draft.Draft, release *fleet.Release) error {
	switch app := d.Apps[release.Rehearsal.TemporaryApp]; {
	case release.Rehearsal.Cancelled:
	case release.Reason != "" || app.Copy.Stage != "":
		return protocol.Conflict.Errorf("rehearsal %s is only cleaning up, which cannot be cancelled", release.ID)
	default:
		release.Reason, release.Rehearsal.Cancelled = "cancelled", true
		d.Put(release)
		d.Revisit(app)
	}
	return nil
}
