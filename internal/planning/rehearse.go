package planning

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/text/names"
	"github.com/drover-fleet/drover/internal/text/plain"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// The defaults of [protocol.RehearsalOptions].
const (
	RehearsalTimeout = 2 * time.Hour
	CleanupTimeout   = 10 * time.Minute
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

// Rehearse asks for a manifest to be deployed as a temporary app, verified and
// removed. The planner takes every step, so nothing depends on who asked.
type Rehearse struct {
	// Release is the rehearsal's id. Asking twice with the same is harmless.
	Release     string
	TraceParent string
	Manifest    *manifest.Manifest
	protocol.RehearsalOptions
}

func (in Rehearse) apply(d *decider) error {
	if d.Release(in.Release) != nil {
		return nil
	}
	if d.Meta.Recovering {
		return errRecovering(d.State)
	}
	m := in.Manifest
	public := events.Rehearsal{TemporaryApp: copyName(m.App, in.Release), Identity: in.identity(d.Meta.Fleet), Resumes: in.Resume}
	if err := cmp.Or(CheckRehearsal(m, in.RehearsalOptions), names.Check("app", public.TemporaryApp), checkResume(d.State, m.App, public)); err != nil {
		return err
	}
	if d.Apps[public.TemporaryApp] != nil {
		return protocol.Conflict.Errorf("there is an app named %s already", public.TemporaryApp)
	}
	actions := actionsOf(m)
	release := &fleet.Release{
		ID: in.Release, Kind: events.Rehearse, Version: m.Version, TraceParent: TraceParent(in.TraceParent),
		Source: events.Source{Commit: public.Identity.Commit, Branch: plain.Clip(in.Branch, 256)},
		Rehearsal: &fleet.Rehearsal{
			Rehearsal: public, Expect: in.Expect, Todo: actions, Since: d.now, Subset: len(public.Identity.Actions) < len(actions),
			Deadline: d.now.Add(cmp.Or(in.Timeout.Std(), RehearsalTimeout)), CleanupTimeout: cmp.Or(in.CleanupTimeout.Std(), CleanupTimeout),
		},
	}
	d.register(d.app(m.App), release)
	release.Status = events.Running
	d.announce(release)
	d.openCopy(release, m)
	return nil
}

func (in Rehearse) identity(fleetID string) events.Identity {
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

// CheckRehearsal says what is wrong with a rehearsal in itself. Senders ask too,
// so as to refuse it before anything is uploaded.
func CheckRehearsal(m *manifest.Manifest, o protocol.RehearsalOptions) error {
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
		return protocol.Invalid.Errorf("this rehearsal can reach real systems or cost money: %s; add --yes to go ahead", list(risks))
	}
	return Submit{App: m.App, Manifest: m}.check(&fleet.App{})
}

// checkResume refuses to go on from a rehearsal of something else.
func checkResume(s *fleet.State, app string, next events.Rehearsal) error {
	if next.Resumes == "" {
		return nil
	}
	// Of another app's rehearsals nothing is said, since a token may not cover them.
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

// cancelRehearsal sends a rehearsal straight on to its cleanup.
func (d *decider) cancelRehearsal(release *fleet.Release) error {
	switch app := d.Apps[release.Rehearsal.TemporaryApp]; {
	case release.Rehearsal.Cancelled:
	case release.Reason != "" || app.Copy.Stage != "":
		return protocol.Conflict.Errorf("rehearsal %s is only cleaning up, which cannot be cancelled", release.ID)
	default:
		release.Reason, release.Rehearsal.Cancelled = "cancelled", true
		d.Put(release)
		d.stir(app)
	}
	return nil
}
