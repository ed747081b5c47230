// Package redisdb holds what the planner and workers must agree on in Redis:
// the names of keys, how long a lease lasts, and how a URL is opened.
package redisdb

import (
	"strings"
	"time"
)

// LeaseTTL is the longest that a lease lasts without being renewed.
const LeaseTTL = 15 * time.Second

const (
	// CordonPrefix starts the key of every cordon's record.
	CordonPrefix = "drover:cordon:"
	// PlannerKey holds the writing planner's fleet and term, and what it knows of Redis's past.
	PlannerKey = "drover:planner"
	// HostsKey is a sorted set of the hosts that have cordons or pauses, scored by when those end.
	HostsKey = "drover:hosts"
	// LeaseChannel carries the key of a closed instance's leases when their number changes.
	LeaseChannel = "drover:leases"
)

// SoundBar is the value of a bar that was written in one step with a trusted count
// of no lease. While it stands, no work has been admitted since.
const SoundBar = "sound"

// A Host names one host's keys, which share its name as their hash tag.
type Host string

// Cordon is the key of an owner's record.
func (h Host) Cordon(owner string) string { return CordonPrefix + h.tag() + ":" + owner }

// Closed is the key that closes the whole host.
func (h Host) Closed() string { return "drover:closed:" + h.tag() }

// InstanceClosed is the key that closes one instance.
func (h Host) InstanceClosed(instance string) string { return h.Closed() + ":" + instance }

// Barred is the key that closes an instance for good.
func (h Host) Barred(instance string) string { return "drover:barred:" + h.tag() + ":" + instance }

// Leases is the key of an instance's leases: a sorted set of ids, scored by expiry.
// One that has run out stays there until it is released.
func (h Host) Leases(instance string) string { return "drover:leases:" + h.tag() + ":" + instance }

// Written is the key of a hash of what planners wrote for the host, by key.
func (h Host) Written() string { return "drover:written:" + h.tag() }

func (h Host) tag() string { return "{" + string(h) + "}" }

// HostOf returns the host that a key is tagged with.
func HostOf(key string) Host {
	_, rest, _ := strings.Cut(key, "{")
	name, _, _ := strings.Cut(rest, "}")
	return Host(name)
}
