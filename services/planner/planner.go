// Package planner is the service that decides. It feeds manifests, commands and
// hosts' reports to the pure core in internal/planning, stores each decision,
// and only then tells anyone of it.
//
// Any number of planners may run. One is active and the rest stand by.
package planner

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/bus/wait"
	"github.com/drover-fleet/drover/internal/disk/format"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/storage/store"
	"github.com/drover-fleet/drover/internal/telemetry"
)

// DefaultSilentAfter is the default of [Config.SilentAfter].
const DefaultSilentAfter = 15 * time.Second

const (
	// standbyPoll is how often a standby planner pings the active one.
	standbyPoll = 250 * time.Millisecond
	// standbyPatience is how long it waits for an answer before taking over.
	standbyPatience = 3 * time.Second
)

// Config describes a planner.
type Config struct {
	Conn *bus.Conn
	// SilentAfter is how long a host may go unheard before it counts as silent.
	SilentAfter time.Duration
	// ReplaceAfter is how long it may stay silent before its stateless instances
	// are replaced elsewhere. Zero is never.
	ReplaceAfter time.Duration
	// Redis is where cordons are published and leases counted. It may be empty.
	Redis     string
	Log       *slog.Logger
	Telemetry telemetry.Sink
	// Ready is called whenever the planner has become active or is standing by.
	Ready func()
}

// Run plans until ctx ends. It outlasts NATS outages and other planners, and
// returns an error only if it can never read the fleet's state.
func Run(ctx context.Context, config Config) error {
	meters := newMeters(config.Telemetry)
	for standBy(ctx, config) {
		err := lead(ctx, config, meters)
		switch {
		case ctx.Err() != nil:
		case errors.Is(err, format.ErrNewer), errors.Is(err, store.ErrReserved):
			return err
		default:
			config.Log.Warn("stepping down", "reason", err)
			wait.For(ctx, standbyPoll)
		}
	}
	return nil
}

// standBy returns true once no planner answers, or false when ctx ends. Taking
// over from one that is merely slow is safe, because its writes are fenced.
func standBy(ctx context.Context, config Config) bool {
	for announced := false; ctx.Err() == nil; wait.For(ctx, standbyPoll) {
		ping, cancel := context.WithTimeout(ctx, standbyPatience)
		_, err := bus.Call[protocol.Pong](ping, config.Conn.NATS, bus.SubjectPlannerPing, struct{}{})
		cancel()
		switch {
		case errors.Is(err, nats.ErrNoResponders), errors.Is(err, context.DeadlineExceeded):
			return ctx.Err() == nil
		case err == nil && !announced:
			config.Log.Info("standing by: another planner is active")
			config.Ready()
			announced = true
		}
	}
	return false
}
