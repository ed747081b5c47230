package report

import "time"

// An index lets the fold spot a repeat in constant time. It is built from the
// report's lists, so a fold can go on from a stored report.
type index struct {
	actions         set // by name
	baseline, final set // by instance id
	stops           set
	// draining holds each instance's place in Cleanup.Draining.
	draining map[string]int
	// changedAt is the time of the latest release.changed. It is not stored: an
	// older one that is replayed is followed by the rest again.
	changedAt time.Time
}

func newIndex(r *Report) *index {
	x := &index{actions: set{}, baseline: set{}, final: set{}, stops: set{}, draining: map[string]int{}}
	for _, action := range r.Actions {
		x.actions.add(action.Name)
	}
	for _, instance := range r.Baseline {
		x.baseline.add(instance.ID)
	}
	for _, instance := range r.FinalInventory {
		x.final.add(instance.ID)
	}
	for _, id := range r.Cleanup.Stopped {
		x.stops.add(id)
	}
	for place, instance := range r.Cleanup.Draining {
		x.draining[instance.ID] = place
	}
	return x
}

type set map[string]bool

// add reports whether key is new to the set.
func (s set) add(key string) bool {
	if s[key] {
		return false
	}
	s[key] = true
	return true
}
