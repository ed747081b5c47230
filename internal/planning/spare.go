package planning

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/pkg/events"
)

// spare takes out of a roll the instances that the manifest says to leave
// behind, and returns the rest of it with the reasons.
func (g goal) spare(s *fleet.State, r roll) (roll, []events.Omission) {
	if g.kind != events.Apply {
		return r, nil
	}
	var tolerated, undrained []string
	needsDrain := func(i *fleet.Instance) bool {
		needs := g.noCordon && working(i) && (!s.DrainsByExit(i) || s.SpecOf(i).Stop.Grace == nil)
		if needs {
			undrained = append(undrained, i.String())
		}
		return needs
	}
	r.stage = slices.DeleteFunc(slices.Clone(r.stage), func(place slot) bool {
		old := place.replaces
		if old == nil {
			return false
		}
		if old.Host == place.host && working(old) && !old.Canary && tolerates(r.spec, s.SpecOf(old)) {
			tolerated = append(tolerated, old.String())
			return true
		}
		return holder(s, r.resource, r.spec, place.host, old) != old && needsDrain(old)
	})
	r.surplus = slices.DeleteFunc(slices.Clone(r.surplus), needsDrain)

	var omissions []events.Omission
	if len(tolerated) > 0 {
		omissions = append(omissions, events.Omission{Resource: r.resource, Chosen: true, Reason: fmt.Sprintf(
			"cordon_after is %d, and these are fewer releases behind: %s", r.spec.Rollout.CordonAfter, list(tolerated))})
	}
	if len(undrained) > 0 {
		omissions = append(omissions, events.Omission{Resource: r.resource, Reason: "rollout.cordon is false, and these would need a drain: " + list(undrained)})
	}
	return r, omissions
}

// working reports whether an instance holds its place and may have work.
func working(i *fleet.Instance) bool {
	return i.Ready() && i.Observed.State == events.InstanceRunning && (!i.Retired() || i.WouldReturn())
}

// tolerates reports whether cordon_after lets an instance stay at an older spec.
func tolerates(wanted, deployed *fleet.Spec) bool {
	behind, known := drift(deployed.Version, wanted.Version)
	return known && behind >= 1 && behind < wanted.Rollout.CordonAfter
}

var threePart = regexp.MustCompile(`^v?(\d+\.\d+)\.(\d{1,9})$`)

// drift returns how many patch releases lie between two versions of one series.
func drift(from, to string) (releases int, known bool) {
	a, b := threePart.FindStringSubmatch(from), threePart.FindStringSubmatch(to)
	if a == nil || b == nil || a[1] != b[1] {
		return 0, false
	}
	first, _ := strconv.Atoi(a[2]) // The pattern lets only numbers through.
	last, _ := strconv.Atoi(b[2])
	return last - first, true
}
