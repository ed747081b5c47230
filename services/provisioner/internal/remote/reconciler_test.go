package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

const mark = "drover-1"

var errDown = errors.New("the connection broke, with key hunter2")

// A cloud is a driver that holds the mark of each object by its id.
type cloud struct {
	objects map[string]string
	// region is that of the last create. No other shows anything.
	region string
	// calls lists those that changed something.
	calls    []string
	unlisted bool
	health   events.Health
	work     int
	// before can fail a call ahead of its effect, and after behind it.
	before, after func(call string) error
}

func (c *cloud) call(name string, effect func() error) error {
	if err := c.before(name); err != nil {
		return err
	}
	err := effect()
	if lost := c.after(name); lost != nil {
		return lost
	}
	return err
}

func (c *cloud) Prepare(context.Context, Request) error { return nil }

func (c *cloud) Find(_ context.Context, r Request) (id string, err error) {
	err = c.call("find", func() error {
		for candidate, itsMark := range c.objects {
			if itsMark == r.Mark && !c.unlisted && r.Env["REGION"] == c.region {
				id = candidate
				return nil
			}
		}
		return ErrAbsent
	})
	return id, err
}

func (c *cloud) Create(_ context.Context, r Request) (string, error) {
	id := fmt.Sprint("t", len(c.calls))
	return id, c.change("create", func() { c.objects[id], c.region = r.Mark, r.Env["REGION"] })
}

func (c *cloud) Update(context.Context, Request) error { return c.change("update", func() {}) }

func (c *cloud) Delete(_ context.Context, r Request) error {
	return c.change("delete", func() { delete(c.objects, r.ID) })
}

func (c *cloud) change(name string, effect func()) error {
	return c.call(name, func() error {
		effect()
		c.calls = append(c.calls, name)
		return nil
	})
}

func (c *cloud) Observe(_ context.Context, r Request) (Status, error) {
	return Status{Health: c.health}, c.call("observe", func() error {
		switch itsMark := c.objects[r.ID]; {
		case itsMark == "" || r.Env["REGION"] != c.region:
			return ErrAbsent
		case itsMark == r.Mark:
			return nil
		}
		return ErrNotOurs
	})
}

func (c *cloud) Busy(context.Context, Request) (int, error) {
	return c.work, c.call("busy", func() error { return nil })
}

// A rig is a reconciler with real records, in a bubble whose clock it moves.
type rig struct {
	*cloud
	t          *testing.T
	dir        string
	instance   string
	reconciler *Reconciler
	orders     Orders
	view       View
}

func failing(name string, err error) func(string) error {
	return func(call string) error {
		if call == name {
			return err
		}
		return nil
	}
}

func (c *cloud) repair() { c.before, c.after, c.unlisted = failing("", nil), failing("", nil), false }

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, dir: t.TempDir(), instance: "a", cloud: &cloud{objects: map[string]string{"theirs": "other"}, health: events.Healthy}}
		r.orders.Request = Request{
			Mark: mark, Secrets: map[string]string{"KEY": "hunter2"}, Log: io.Discard,
			Spec: manifest.Resource{Driver: manifest.DriverScript, Script: &manifest.Script{Update: "update"}},
		}
		r.repair()
		r.restart()
		test(r)
	})
}

// restart leaves only what is on disk.
func (r *rig) restart() {
	registry, err := Open(r.dir, Pace{Look: 30 * time.Second, Interval: 10 * time.Second})
	if err != nil {
		r.t.Fatal(err)
	}
	r.reconciler = registry.Reconciler(r.cloud, r.instance, r.view.Remote)
}

// killed is what a call panics with, so that nothing after it gets to run.
type killed struct{}

func (r *rig) step() {
	defer func() {
		if cause := recover(); cause == (killed{}) {
			r.restart()
		} else if cause != nil {
			panic(cause)
		}
	}()
	r.view = r.reconciler.Step(r.t.Context(), r.orders)
	time.Sleep(max(r.view.Pause, time.Millisecond))
}

// run takes steps for a time, or until the reconciler has given up or is done.
func (r *rig) run(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); {
		if r.step(); r.view.Failure != "" || r.view.Deleted {
			return
		}
	}
}

// inherit passes the object to another instance, and lets that run.
func (r *rig) inherit(instance, region string) {
	r.instance, r.view, r.orders.Request.Env = instance, View{}, map[string]string{"REGION": region}
	r.restart()
	r.run(time.Minute)
}

func (r *rig) resolve(id string) {
	r.orders.Resolution = protocol.Resolution{Serial: r.orders.Resolution.Serial + 1, ID: id}
}

func (r *rig) want(ok bool, calls ...string) {
	r.t.Helper()
	if !ok || !slices.Equal(r.calls, calls) {
		r.t.Fatalf("after %q (want %q) the cloud has %v, and the view is %+v", r.calls, calls, r.objects, r.view)
	}
}

func (r *rig) healthy() bool { return r.view.Health == events.Healthy && !r.view.Blocked }

func TestALostAnswerIsAdoptedOrBlocked(t *testing.T) {
	withRig(t, func(r *rig) {
		r.after, r.unlisted = failing("create", errDown), true
		r.run(29 * time.Second)
		r.want(!r.view.Blocked, "create")
		r.run(time.Hour)
		r.want(r.view.Blocked && strings.Contains(r.view.Reason, "with key ***"), "create")
		r.resolve("theirs")
		r.run(time.Minute)
		r.want(r.view.Blocked && strings.Contains(r.view.Reason, ErrNotOurs.Error()), "create")
		r.unlisted = false
		r.run(time.Minute)
		r.want(r.healthy() && r.view.Outputs["id"] == "t0", "create")
	})
}

func TestAnOperatorsWordAllowsOneMoreAttempt(t *testing.T) {
	withRig(t, func(r *rig) {
		r.before = failing("create", errDown)
		r.run(time.Minute)
		r.resolve("")
		r.run(time.Minute)
		r.repair()
		r.restart()
		r.run(time.Hour)
		r.want(r.view.Blocked)
		r.resolve("")
		r.run(time.Minute)
		r.want(r.healthy(), "create")
	})
}

func TestOnlyProofLetsACreateBeRepeated(t *testing.T) {
	withRig(t, func(r *rig) {
		var tries []time.Time
		r.before = func(call string) error {
			if call != "create" {
				return nil
			}
			if tries = append(tries, time.Now()); len(tries) < 5 {
				return NotSubmitted(errDown, time.Minute)
			}
			return Final(errors.New("over quota"))
		}
		r.run(time.Hour)
		r.want(r.view.Failure == "could not create it: over quota" && len(tries) == 5 && tries[4].Sub(tries[0]) >= 4*time.Minute)
		r.orders.Goal = Delete
		r.step()
		r.want(r.view.Deleted)
	})
}

func TestAMarkWithNoRecordIsLookedFor(t *testing.T) {
	withRig(t, func(r *rig) {
		r.objects["ours"], r.unlisted = mark, true
		if err := r.reconciler.registry.AssumeSubmitted(mark); err != nil {
			t.Fatal(err)
		}
		r.orders.Goal, r.orders.Count = Delete, true
		r.run(time.Minute)
		r.want(r.view.Blocked && r.view.Work.State == protocol.WorkUnknown)
		r.resolve("ours")
		r.run(time.Minute)
		r.want(r.view.Deleted, "delete")
	})
}

func TestWhatHasLostItsMarkIsLeftAlone(t *testing.T) {
	withRig(t, func(r *rig) {
		r.run(time.Minute)
		r.objects["t0"] = "other"
		r.run(time.Minute)
		r.want(r.view.Missing && r.view.Health == events.Unhealthy, "create")
		r.orders.Goal = Delete
		r.run(time.Minute)
		r.want(r.view.Deleted, "create")
	})
}

func TestVariablesThatLookElsewhereMakeNoSecondThing(t *testing.T) {
	for name, then := range map[string]func(*rig){
		"rolled back": func(r *rig) {
			r.inherit("c", "north")
			r.want(r.healthy(), "create", "update")
		},
		"removed": func(r *rig) {
			r.orders.Goal, r.orders.MayHaveWork = Delete, true
			r.run(time.Minute)
			r.want(r.view.Deleted, "create", "delete")
		},
		"really gone": func(r *rig) {
			delete(r.objects, "t0")
			r.inherit("c", "south")
			r.want(r.healthy(), "create", "create")
		},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.inherit("a", "north")
				r.inherit("b", "south")
				r.want(strings.Contains(r.view.Failure, "only its earlier variables find t0") && !r.view.Missing, "create")
				then(r)
			})
		})
	}
}

func TestOneBadReadingIsForgiven(t *testing.T) {
	withRig(t, func(r *rig) {
		r.run(time.Minute)
		r.before, r.orders.Count = failing("observe", errDown), true
		r.step()
		r.repair()
		r.health = events.Unhealthy
		r.step()
		r.want(r.healthy() && r.view.Work.State == protocol.WorkIdle, "create")
		r.before = failing("busy", errDown)
		r.step()
		r.want(r.view.Health == events.Unhealthy && r.view.Work.State == protocol.WorkUnknown, "create")
	})
}

func TestADeleteThatFailsIsToldOfAndRepeated(t *testing.T) {
	withRig(t, func(r *rig) {
		r.run(time.Minute)
		r.before, r.orders.Goal = failing("delete", errDown), Delete
		r.run(time.Minute)
		r.want(strings.Contains(r.view.Undeleted, "the connection broke") && !r.view.Deleted, "create")
		r.repair()
		r.run(time.Minute)
		r.want(r.view.Deleted && r.view.Undeleted == "", "create", "delete")
	})
}

func TestWorkThatComesAfterTheDrainHoldsUpTheDelete(t *testing.T) {
	for name, end := range map[string]func(*rig){
		"it ends":         func(r *rig) { r.repair(); r.work = 0 },
		"it is forced":    func(r *rig) { r.orders.Forced = true },
		"it never worked": func(r *rig) { r.orders.MayHaveWork = false },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.run(time.Minute)
				r.work, r.orders.Goal, r.orders.MayHaveWork = 2, Delete, true
				r.run(time.Minute)
				r.want(strings.Contains(r.view.Undeleted, "is now 2, which `drover force a`"), "create")
				r.before = failing("busy", errDown)
				r.run(time.Minute)
				r.want(strings.Contains(r.view.Undeleted, "cannot be counted"), "create")
				end(r)
				r.run(time.Minute)
				r.want(r.view.Deleted, "create", "delete")
			})
		})
	}
}

// Any call may be lost on its way there or back, or be the provisioner's last.
// An operator answers truthfully, and other instances take over.
func TestNoTroubleMakesTwoOrLeavesOne(t *testing.T) {
	for seed := range uint64(60) {
		withRig(t, func(r *rig) {
			dice := rand.New(rand.NewPCG(seed, 0))
			trouble := func(string) error {
				switch dice.IntN(8) {
				case 0:
					panic(killed{})
				case 1:
					return errDown
				}
				return nil
			}
			r.before, r.after = trouble, trouble
			for n := range 40 {
				r.unlisted = dice.IntN(4) > 0
				if r.step(); r.view.Blocked {
					made := slices.Index(r.calls, "create")
					r.resolve(map[bool]string{true: fmt.Sprint("t", made)}[made >= 0])
				}
				if dice.IntN(10) == 0 {
					r.instance = fmt.Sprint("heir", n)
					r.restart()
				}
			}
			r.repair()
			r.run(time.Minute)
			if r.view.Blocked {
				r.resolve("")
				r.run(time.Minute)
			}
			if !r.healthy() || len(r.objects) != 2 {
				t.Fatalf("seed %d: after %q the cloud has %v, and the view is %+v", seed, r.calls, r.objects, r.view)
			}
			r.before, r.after, r.orders.Goal = trouble, trouble, Delete
			if r.run(time.Hour); !r.view.Deleted || len(r.objects) != 1 || r.objects["theirs"] == "" {
				t.Fatalf("seed %d: after %q the cloud has %v, and the view is %+v", seed, r.calls, r.objects, r.view)
			}
		})
	}
}
