package sim

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/planning/recovery"
	"github.com/drover-fleet/drover/internal/protocol"
)

// holds is the rules' own account of the hosts that releases must pass over.
type holds struct {
	cordons        map[hold]*tenure
	paused, silent map[string]bool
	closing        []string
	// shielded holds the hosts that have been held or silent all through this step.
	shielded map[string]bool
}

type hold struct{ host, owner string }

type tenure struct {
	renewedAt time.Time
	ttl       time.Duration
	// waiting is true until its turn has come.
	waiting bool
	// empties is true if it was ever asked for with --wait.
	empties bool
}

func newHolds() *holds {
	return &holds{cordons: map[hold]*tenure{}, paused: map[string]bool{}, silent: map[string]bool{}, shielded: map[string]bool{}}
}

// begin is called before the inputs of a step.
func (h *holds) begin(now time.Time) {
	maps.DeleteFunc(h.cordons, func(_ hold, t *tenure) bool {
		age := now.Sub(t.renewedAt)
		return age >= t.ttl || t.waiting && age >= planning.QueueTTL
	})
	clear(h.shielded)
	maps.Copy(h.shielded, h.paused)
	maps.Copy(h.shielded, h.silent)
	for c, t := range h.cordons {
		h.shielded[c.host] = h.shielded[c.host] || !t.waiting
	}
}

func (h *holds) note(in planning.Input, now time.Time) {
	switch in := in.(type) {
	case planning.Pause:
		if delete(h.paused, in.Host); in.On {
			h.paused[in.Host] = true
		}
	case planning.Cordon:
		was := h.cordons[hold{in.Host, in.Owner}]
		h.cordons[hold{in.Host, in.Owner}] = &tenure{renewedAt: now, ttl: in.TTL, waiting: in.InTurn && (was == nil || was.waiting), empties: in.InTurn || was != nil && was.empties}
	case planning.Uncordon:
		delete(h.cordons, hold{in.Host, in.Owner})
	case planning.HostSilent:
		h.silent[in.Host] = true
	case planning.Revoke:
		h.silent[in.Host] = true
	case planning.HostReport:
		delete(h.silent, in.Host)
	case recovery.Recount:
		delete(h.silent, in.Host)
	case planning.RemoveHost:
		delete(h.paused, in.Host)
		maps.DeleteFunc(h.cordons, func(c hold, _ *tenure) bool { return c.host == in.Host })
	case planning.Close:
		h.closing = in.Hosts
	case planning.Takeover:
		h.closing = nil
	}
	maps.DeleteFunc(h.shielded, func(host string, _ bool) bool { return !h.held(host) && !h.silent[host] })
}

func (h *holds) held(host string) bool {
	for c, t := range h.cordons {
		if c.host == host && !t.waiting {
			return true
		}
	}
	return h.paused[host]
}

// emptying reports whether a cordon has asked for a host's workers to finish and leave.
func (h *holds) emptying(host string) bool {
	for c, t := range h.cordons {
		if c.host == host && t.empties {
			return true
		}
	}
	return false
}

// shields reports whether nothing on a host may be stopped.
func (h *holds) shields(host string) bool {
	return h.shielded[host] && !slices.Contains(h.closing, host)
}

// excuses reports whether a host's instances are out of service on another's account.
func (h *holds) excuses(host string) bool {
	return h.held(host) || h.silent[host] || slices.Contains(h.closing, host)
}

// noteTurns notes the cordons that have come into force, which answer for what leaves their hosts.
func (h *holds) noteTurns(told map[string]protocol.HostCordons) {
	for name, keys := range told {
		for _, c := range keys.Cordons {
			if t := h.cordons[hold{name, c.Owner}]; t != nil {
				t.waiting = false
			}
		}
	}
}

// check compares the holds that were asked for with what Redis and gateways are told.
func (h *holds) check(s *fleet.State, told map[string]protocol.HostCordons) {
	for name, keys := range told {
		if keys.Paused != h.paused[name] {
			violate("the pause of %s is not as its operator left it", name)
		}
		for _, c := range keys.Cordons {
			if h.cordons[hold{name, c.Owner}] == nil && !strings.HasPrefix(c.Owner, fleet.ReleaseOwnerPrefix) {
				violate("the cordon of %s on %s has outlived its owner's word", c.Owner, name)
			}
		}
		if !h.held(name) {
			continue
		}
		for _, i := range s.Hosts[name].Instances {
			if s.Open(i) {
				violate("%s is open on a host that is held", i.ID)
			}
		}
	}
	for c, t := range h.cordons {
		if !t.waiting && !slices.ContainsFunc(told[c.host].Cordons, func(key protocol.Cordon) bool { return key.Owner == c.owner }) {
			violate("the cordon of %s on %s was cleared by another", c.owner, c.host)
		}
	}
}
