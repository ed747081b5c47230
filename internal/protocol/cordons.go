package protocol

import "time"

// HostCordons is all that Redis should say of one host.
type HostCordons struct {
	Paused  bool
	Cordons []Cordon
	// Watches lists the instances whose leases the planner is waiting for.
	Watches []LeaseWatch
}

// A Cordon is one owner's "no new work here" on a host.
type Cordon struct {
	Owner, Reason string
	// Instances are those that it covers. With none, it covers the whole host.
	Instances []CordonedInstance
	CreatedAt time.Time
	// TTL is set on the planner's own cordons, which are renewed for as long as
	// they are wanted.
	TTL time.Duration
	// RenewedAt and ExpiresAt are set on the others, which only their makers renew.
	RenewedAt, ExpiresAt time.Time
}

// A CordonedInstance is an instance that a cordon names.
type CordonedInstance struct {
	ID            string
	CreatedAt     time.Time
	TargetVersion string
}

// A LeaseWatch asks for an instance's [Leases], and for each change in them.
type LeaseWatch struct {
	Instance string `json:"instance"`
	// Drain tells this watch from earlier ones of the instance.
	Drain int64 `json:"drain"`
	// Bar asks that the instance be barred for good if it holds no lease.
	Bar bool `json:"bar,omitempty"`
}

// Leases answers a [LeaseWatch]. For a drain, the count was taken after the instance had
// been closed to new work.
type Leases struct {
	LeaseWatch
	Held int `json:"held"`
	// Expired counts, apart from those, the leases that ran out and were not released.
	// Their work may still be running.
	Expired int `json:"expired,omitempty"`
	// Unknown, if not empty, says why the leases cannot be counted.
	Unknown string `json:"unknown,omitempty"`
	// Barred is true once the instance is barred.
	Barred bool `json:"barred,omitempty"`
}
