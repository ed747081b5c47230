package chaos

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/rig"
	"github.com/drover-fleet/drover/test/stage"
)

// await waits until there is no complaint, and fails the test with the last one.
func (f *Fleet) await(complaint func() error) {
	f.t.Helper()
	for deadline := time.Now().Add(rig.Patience); ; time.Sleep(250 * time.Millisecond) {
		if err := complaint(); err == nil {
			return
		} else if time.Now().After(deadline) {
			f.t.Fatalf("after %s: %v", rig.Patience, err)
		}
	}
}

// AwaitCalm waits until every part is back, nothing is under way, no cordon is
// left, and the processes that run are those that status shows.
func (f *Fleet) AwaitCalm() (status client.Status) {
	f.t.Helper()
	f.await(func() (err error) {
		if status, err = f.Client.Status(f.t.Context(), ""); err != nil {
			return err
		}
		if err := unrest(status); err != nil {
			return err
		}
		var shown, running, keys []string
		for _, i := range services(status) {
			shown = append(shown, fmt.Sprint(i.ID, ":", i.PID))
		}
		for _, e := range f.Running() {
			running = append(running, fmt.Sprint(e.Instance, ":", e.PID))
		}
		if slices.Sort(shown); !slices.Equal(shown, running) {
			return fmt.Errorf("status shows %v, and %v are running", shown, running)
		}
		f.withRedis(func(ctx context.Context, db *redis.Client) (err error) {
			keys, err = db.Keys(ctx, "drover:c*").Result() // cordon: and closed:
			return err
		})
		if len(keys) > 0 {
			return fmt.Errorf("cordons are left in Redis: %v", keys)
		}
		return nil
	})
	return status
}

// unrest returns the first thing in a status that has yet to end.
func unrest(status client.Status) error {
	for _, s := range status.Services {
		if s.State == client.Missing && s.Name != "webhooks" {
			return fmt.Errorf("a service is missing: %+v", s)
		}
	}
	if len(status.Releases) > 0 {
		return fmt.Errorf("releases have not ended: %+v", status.Releases)
	}
	for _, i := range services(status) {
		if i.State != events.InstanceRunning || i.Health != events.Healthy {
			return fmt.Errorf("an instance is not serving: %+v", i)
		}
	}
	for _, h := range status.Hosts {
		if h.State != events.Online || len(h.Cordons) > 0 {
			return fmt.Errorf("a host is silent or cordoned: %+v", h)
		}
	}
	// That the state was recovered is shown for a day.
	if slices.ContainsFunc(status.Alerts, func(a planning.Alert) bool { return a.Kind != "recovered" }) {
		return fmt.Errorf("there are alerts: %+v", status.Alerts)
	}
	return nil
}

func services(status client.Status) []events.Instance {
	return slices.DeleteFunc(slices.Clone(status.Instances), func(i events.Instance) bool { return i.Resource == "migrate" })
}

// checkPlacement checks that there are as many instances as are wanted, all at a tag.
func (f *Fleet) checkPlacement(status client.Status, tag string) {
	f.t.Helper()
	counts := map[string]int{}
	for _, i := range services(status) {
		_, answer := rig.Get("http://" + i.Address)
		counts[i.Resource+" "+answer]++
	}
	if hosts := len(f.Parts[Host]); len(counts) != 2 || counts["web "+tag] != hosts || counts["worker "+tag] != hosts {
		f.t.Errorf("the instances are %v, want %d of each resource at %s", counts, hosts, tag)
	}
}

// awaitNoOrphans waits until nothing but the parts runs in the fleet's folder.
func (f *Fleet) awaitNoOrphans() {
	f.t.Helper()
	f.await(func() error {
		for _, pid := range f.Residents() {
			// One that cannot be read has ended.
			line, _ := (&process.Process{Pid: int32(pid)}).Cmdline()
			if strings.Contains(line, "puppet") || strings.Contains(line, " supervise") {
				return fmt.Errorf("process %d is an orphan: %s", pid, line)
			}
		}
		return nil
	})
}

// Events returns the data of the stored events of T's type.
func Events[T events.Payload](f *Fleet) (all []T) {
	f.t.Helper()
	var blank T
	f.await(func() error {
		all = nil
		sub := events.Subscription{Subjects: []string{events.Subject(blank.EventType(), ">")}, FromSequence: 1, StopAtEnd: true}
		return f.Client.Events.Subscribe(f.t.Context(), sub, func(e events.Event) error {
			data, err := events.As[T](e)
			all = append(all, data)
			return err
		})
	})
	return all
}

// checkReleases checks that each release has one verdict, and a report that agrees.
func (f *Fleet) checkReleases(accepted []string, figures *Figures) {
	f.t.Helper()
	verdicts := map[string]events.ReleaseStatus{}
	for _, v := range Events[events.ReleaseFinished](f) {
		if verdicts[v.Release] != "" || v.Status == events.Rejected {
			f.t.Errorf("a release ended twice, or was rejected: %+v", v)
		} else if v.Status == events.Failed {
			f.t.Logf("%s of %s failed: %s", v.Release, v.App, v.Reason)
		}
		verdicts[v.Release] = v.Status
	}
	figures.Verdicts = map[events.ReleaseStatus]int{}
	for _, release := range accepted {
		if figures.Verdicts[verdicts[release]]++; verdicts[release] == "" {
			f.t.Errorf("release %s was accepted, and is lost", release)
		}
	}
	f.await(func() error {
		written := Events[events.ReportWritten](f)
		for release, status := range verdicts {
			if !slices.ContainsFunc(written, func(w events.ReportWritten) bool { return w.Release == release && w.Status == status }) {
				return fmt.Errorf("release %s is %s, and has no report that says so", release, status)
			}
		}
		return nil
	})
}

// checkJournal looks for cut jobs and doubled processes, once every puppet has ended.
func (f *Fleet) checkJournal(figures *Figures) {
	f.t.Helper()
	type run struct {
		jobs   int
		killed bool
	}
	runs, migrated := map[stage.Actor]*run{}, map[string]bool{}
	end := func(a stage.Actor, r *run) {
		if r.killed {
			figures.JobsApart += r.jobs
		} else if figures.Lost += r.jobs; r.jobs > 0 {
			f.t.Errorf("%+v was stopped with %d jobs in hand", a, r.jobs)
		}
	}
	for _, e := range f.journal() {
		switch r := runs[e.Actor]; e.Verb {
		case stage.Start:
			if r != nil {
				end(e.Actor, r)
			}
			runs[e.Actor] = &run{}
			if e.Is("migrate") && migrated[e.Tag] {
				f.t.Errorf("the job of %s ran twice", e.Tag)
			}
			migrated[e.Tag] = migrated[e.Tag] || e.Is("migrate")
		case stage.Twin:
			f.t.Errorf("%+v started beside another of itself", e.Actor)
		case stage.Kill:
			r.killed = true
		case stage.Begin:
			r.jobs++
		case stage.Finish:
			r.jobs--
			figures.Jobs++
		}
	}
	for actor, r := range runs {
		end(actor, r)
	}
	if figures.Jobs == 0 {
		f.t.Error("no leased job was finished, so none could have been cut")
	}
	figures.Instances = len(runs)
}
