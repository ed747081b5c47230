package chaos

import (
	"context"
	"maps"
	"os"
	"slices"
	"syscall"

	"github.com/redis/go-redis/v9"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/drover-fleet/drover/internal/redisdb"
	"github.com/drover-fleet/drover/test/rig"
	"github.com/drover-fleet/drover/test/stage"
)

// Inflict begins a fault, whatever its times say. Heal ends it.
func (f *Fleet) Inflict(fault Fault) (heal func()) {
	f.t.Helper()
	switch fault.Role {
	case Disk:
		return f.FillDisk()
	case Store:
		return f.harmStore(fault)
	case Instance:
		return f.harmInstance(fault)
	}
	part := f.Parts[fault.Role][fault.Which]
	switch fault.Harm {
	case Freeze:
		part.Signal(syscall.SIGSTOP)
		return func() { part.Signal(syscall.SIGCONT) }
	case Partition:
		return part.gate.shut()
	case Flush:
		f.withRedis(func(ctx context.Context, db *redis.Client) error { return db.FlushAll(ctx).Err() })
		return func() {}
	}
	if fault.Role != Gateway {
		part.Kill()
		return part.Start
	}
	back := f.traffic[fault.Which].excuse(part.Kill)
	return func() {
		part.Start()
		part.AwaitOutput("the gateway listens")
		back()
	}
}

// withRedis waits for a Redis that may be starting.
func (f *Fleet) withRedis(do func(context.Context, *redis.Client) error) {
	f.t.Helper()
	db, err := redisdb.Open(f.Setting("DROVER_REDIS"))
	rig.Check(f.t, err)
	defer db.Close()
	rig.Await(f.t, "Redis to answer", func() bool { return do(f.t.Context(), db) == nil })
}

// harmInstance freezes no worker, whose leases would run out by design.
func (f *Fleet) harmInstance(fault Fault) (heal func()) {
	for {
		var running []stage.Entry
		rig.Await(f.t, "an instance to harm", func() bool {
			running = slices.DeleteFunc(f.Running(), func(e stage.Entry) bool { return fault.Harm == Freeze && !e.Is("web") })
			return len(running) > 0
		})
		victim := running[fault.Which%len(running)]
		if fault.Harm == Kill {
			f.Crash(victim)
			return func() {}
		}
		// The handle outlives its pid, which the instance may have given up by then.
		if frozen, err := os.FindProcess(victim.PID); err == nil && frozen.Signal(syscall.SIGSTOP) == nil {
			return func() { _ = frozen.Signal(syscall.SIGCONT) }
		}
	}
}

// Crash kills the process of an instance that [Fleet.Running] returned.
func (f *Fleet) Crash(victim stage.Entry) {
	rig.Check(f.t, stage.Stage(f.Dir).Note(stage.Entry{Verb: stage.Kill, Actor: victim.Actor}))
	if victim.Is("web") {
		f.kills.note(victim.Instance)
	}
	_ = syscall.Kill(victim.PID, syscall.SIGKILL) // It may have been stopping.
}

// Running returns the starts of the services whose processes live, by instance.
func (f *Fleet) Running() (running []stage.Entry) {
	started := map[string]stage.Entry{}
	for _, e := range f.journal() {
		if e.Verb == stage.Start && !e.Is("migrate") {
			started[e.Instance] = e
		}
	}
	residents := f.Residents()
	for _, instance := range slices.Sorted(maps.Keys(started)) {
		if e := started[instance]; slices.Contains(residents, e.PID) && isPuppet(e.PID, e.Instance) {
			running = append(running, e)
		}
	}
	return running
}

// isPuppet tells an instance's process from a later one with its pid.
func isPuppet(pid int, instance string) bool {
	env, _ := (&process.Process{Pid: int32(pid)}).Environ() // One that cannot be read has ended.
	return slices.Contains(env, "DROVER_INSTANCE="+instance)
}

func (f *Fleet) journal() []stage.Entry {
	entries, err := stage.Stage(f.Dir).Journal()
	rig.Check(f.t, err)
	return entries
}
