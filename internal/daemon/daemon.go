// Package daemon assembles Drover's services into a process. [Serve] runs some of
// them against an existing NATS, [Up] runs all of them on an embedded one, and [Init]
// writes the configuration of a separate NATS and Redis.
package daemon

import (
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/drover-fleet/drover/internal/redisdb"
	"github.com/drover-fleet/drover/internal/telemetry"
	"github.com/drover-fleet/drover/services/planner"
	"github.com/drover-fleet/drover/services/planner/cordonsync"
	"github.com/drover-fleet/drover/services/provisioner"
)

// The defaults of the fields of [Config] that have these names.
const (
	DefaultSilentAfter    = planner.DefaultSilentAfter
	DefaultRemoteLook     = provisioner.DefaultRemoteLook
	DefaultRemoteInterval = provisioner.DefaultRemoteInterval
)

// Config holds the settings that [Serve] and [Up] share.
type Config struct {
	// Dir is the absolute path of the data folder.
	Dir string
	// Executable is the path of drover. Given [SuperviseCommand], it must call [Supervise].
	Executable string
	// NATSOptions go to every connection.
	NATSOptions []nats.Option
	// Redis is a URL, or "" for a fleet without one. RedisCA is a file of authorities.
	Redis, RedisCA string

	// Releases go on without a host that has not been heard for SilentAfter. Its
	// instances are replaced ReplaceAfter later, or never if that is zero.
	SilentAfter, ReplaceAfter time.Duration

	Capacity Capacity
	// MinFreeDisk is how many bytes a host's downloads must leave free.
	MinFreeDisk uint64
	// RemoteLook is how long a remote resource whose create may have arrived is looked
	// for, and RemoteInterval how often a healthy one is read back.
	RemoteLook, RemoteInterval time.Duration
	RunPod                     RunPod

	Gateway Gateway
	API     API

	Log       *slog.Logger
	Telemetry *telemetry.Process
	// MetricsToken, if set, is a bearer token that can read /metrics.
	MetricsToken string

	// storageFault is set by [Up], and says why its NATS server cannot store.
	storageFault func() error
}

// RunPod says how the runpod driver reaches its account.
type RunPod = provisioner.RunPod

// CheckRedis says what is wrong with the Redis URL, if there is one.
func (c Config) CheckRedis() error {
	if c.Redis == "" {
		return nil
	}
	return cordonsync.CheckURL(c.redisWithCA())
}

// redisWithCA returns the Redis URL in a form that only Drover's own client reads.
func (c Config) redisWithCA() string { return redisdb.WithCA(c.Redis, c.RedisCA) }

// SuperviseCommand is the hidden command that each instance's process runs under.
const SuperviseCommand = "supervise"

// Supervise is the body of [SuperviseCommand].
func Supervise(args []string) error { return provisioner.Supervise(args) }
