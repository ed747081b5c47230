package report

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/drover-fleet/drover/pkg/events"
)

var start = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// history makes the events of release r-1, a second apart.
func history(payloads ...events.Payload) []events.Event {
	all := make([]events.Event, len(payloads))
	for i, data := range payloads {
		all[i] = events.New("/test", fmt.Sprint(i), start.Add(time.Duration(i)*time.Second), data)
		all[i].Release = "r-1"
	}
	return all
}

func changed(status events.ReleaseStatus, waitingFor ...string) events.ReleaseChanged {
	return events.ReleaseChanged{
		Release: "r-1", App: "shop", Kind: events.Apply, Version: "1.4.2", Source: events.Source{Commit: "9f2c1ab", Branch: "main"},
		Status: status, WaitingFor: waitingFor, StartedAt: start,
	}
}

func instance(id, version, retiredBy string) events.Instance {
	return events.Instance{
		ID: id, App: "shop", Resource: "api", Host: "web-1", State: events.InstanceRunning, Health: events.Healthy,
		Version: version, RetiredBy: retiredBy,
	}
}

func inventory(moment events.Moment, instances ...events.Instance) events.InventoryTaken {
	return events.InventoryTaken{App: "shop", Moment: moment, Instances: instances}
}

func action(step events.Step, id string) events.ActionFinished {
	return events.ActionFinished{App: "shop", Action: events.Action{
		Name: fmt.Sprint(step, "/", id), Description: fmt.Sprintf("%s %s on web-1", step, id), Status: events.ActionPassed,
		StartedAt: start, EndedAt: start.Add(1234 * time.Millisecond), DurationSeconds: 1.234,
		Details: events.Details{Step: step, Resource: "api", Instance: id, Host: "web-1"},
	}}
}

// rolledBack ends with a stop that comes after the verdict, and one yet to come.
func rolledBack() []events.Event {
	failed := action(events.StepStart, "api-d")
	failed.Status, failed.Error = events.ActionFailed, "it exited before it was healthy"
	failed.Details.ExitCode, failed.Details.Probe = new(2), "GET /health: expected 200, got 503"
	failed.Details.Logs = []string{"listening on :8080", "panic: DB_URL is not set"}
	return history(
		changed(events.Pending, "release r-0 to end"),
		events.PlanCreated{App: "shop", Diff: events.Diff{Changed: []string{"api"}, Unchanged: []string{"db", "worker"}, Fields: []events.FieldChange{
			{Resource: "api", Field: "env.LOG_LEVEL", To: `"debug"`, Restarts: true}, {Resource: "api", Field: "replicas", From: "1", To: "3"},
		}}},
		inventory(events.Baseline, instance("api-a", "1.4.1", "")),
		changed(events.Running, "api-b to be healthy"),
		action(events.StepStart, "api-b"),
		action(events.StepStart, "api-c"),
		changed(events.Running, "api-d to be healthy"),
		failed,
		action(events.StepStop, "api-d"),
		inventory(events.Final, instance("api-a", "1.4.1", ""), instance("api-b", "1.4.2", "r-1")),
		inventory(events.Final, instance("api-c", "1.4.2", "r-1"), instance("api-z", "1.4.0", "r-0")),
		events.ReleaseFinished{
			Release: "r-1", App: "shop", Status: events.Failed, Reason: "api did not start on web-1", RolledBack: true,
			LeftOut: []events.Omission{{Resource: "worker", Reason: "not named by --only", Chosen: true}},
		},
		action(events.StepStop, "api-b"),
	)
}

func applied(t rapid.TB, r *Report, all ...events.Event) *Report {
	t.Helper()
	for _, e := range all {
		if err := r.Apply(e); err != nil {
			t.Fatal(err)
		}
	}
	return r
}

func encoded(t rapid.TB, r *Report) string {
	t.Helper()
	data, err := json.Marshal(r)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestCleanupEndsWithTheLastStop(t *testing.T) {
	r := applied(t, new(Report), rolledBack()...)
	if c := r.Cleanup; c.Status != CleanupPending || len(c.Draining) != 1 || c.Draining[0].ID != "api-c" {
		t.Errorf("got %+v, want api-c draining", c)
	}
	applied(t, r, history(action(events.StepStop, "api-c"))...)
	if c := r.Cleanup; c.Status != CleanupPassed || len(c.Draining) != 0 || !slices.Equal(c.Stopped, []string{"api-d", "api-b", "api-c"}) {
		t.Errorf("got %+v, want all three stopped", c)
	}
}

func TestRepeatsChangeNothing(t *testing.T) {
	all := rolledBack()
	rapid.Check(t, func(t *rapid.T) {
		seen := all[:rapid.IntRange(1, len(all)).Draw(t, "seen")]
		r := applied(t, new(Report), seen...)
		want := encoded(t, r)
		if got := encoded(t, applied(t, r, rapid.SliceOf(rapid.SampledFrom(seen)).Draw(t, "repeats")...)); got != want {
			t.Fatalf("got %s\nwant %s", got, want)
		}
	})
}

func TestFoldGoesOnFromAStoredReport(t *testing.T) {
	all := rolledBack()
	for stored := range len(all) + 1 {
		for replayFrom := range stored + 1 {
			var r Report
			if err := json.Unmarshal([]byte(encoded(t, applied(t, new(Report), all[:stored]...))), &r); err != nil {
				t.Fatal(err)
			}
			if got, want := encoded(t, applied(t, &r, all[replayFrom:]...)), encoded(t, applied(t, new(Report), all...)); got != want {
				t.Fatalf("stored after %d, replayed from %d: got %s\nwant %s", stored, replayFrom, got, want)
			}
		}
	}
}

func TestOnlyAVerdictEndsAReport(t *testing.T) {
	r := applied(t, new(Report), history(changed(events.Rejected))...)
	if r.Status != events.Pending || r.EndedAt != nil || r.Cleanup.Status != CleanupPending {
		t.Errorf("got %s", encoded(t, r))
	}
}

func TestBadEventChangesNothing(t *testing.T) {
	bad := history(
		inventory("noon", instance("x", "", "")), events.ReleaseFinished{Status: events.Running},
		action(events.StepStop, "x"), action(events.StepStop, "x"), action(events.StepStop, "x"),
	)
	bad[2].Release, bad[3].Release, bad[4].Data = "r-2", "", []byte(`{"name": 7}`)
	r := applied(t, new(Report), rolledBack()[:5]...)
	want := encoded(t, r)
	for _, e := range bad {
		if r.Apply(e) == nil {
			t.Errorf("took %+v", e)
		}
	}
	if got := encoded(t, applied(t, r, history(events.HostChanged{Host: "web-1"})...)); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

// BenchmarkFold shows the same time for each action at either size.
func BenchmarkFold(b *testing.B) {
	for _, replicas := range []int{1_000, 10_000} {
		payloads := []events.Payload{changed(events.Running)}
		var stops []events.Payload
		for i := range replicas {
			old, next := fmt.Sprint("old-", i), fmt.Sprint("new-", i)
			payloads = append(payloads, action(events.StepFetch, next), action(events.StepStart, next), inventory(events.Final, instance(old, "1", "r-1")))
			stops = append(stops, action(events.StepStop, old))
		}
		all := history(append(payloads, stops...)...)
		b.Run(fmt.Sprint(3*replicas, " actions"), func(b *testing.B) {
			for b.Loop() {
				applied(b, new(Report), all...)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*3*replicas), "ns/action")
		})
	}
}
