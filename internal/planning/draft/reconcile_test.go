package draft

import (
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/fleet"
)

func TestAnAppThatNeverRestsHoldsUpNoOther(t *testing.T) {
	s, now := fleet.New(), time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, name := range []string{"a-spins", "b-rests", "c-wakes-d", "d-wakes-c"} {
		s.Put(&fleet.App{Name: name})
	}
	rested := 0
	d := New(s, now, nil)
	d.RevisitAll()
	d.Reconcile(func(d *Draft, app *fleet.App) {
		switch app.Name {
		case "a-spins":
			d.Put(app)
		case "b-rests":
			rested++
		case "c-wakes-d":
			d.Revisit(s.Apps["d-wakes-c"])
		case "d-wakes-c":
			d.Revisit(s.Apps["c-wakes-d"])
		}
	})
	if app := s.Apps["a-spins"]; !app.Unsettled || !app.Due.After(now) {
		t.Errorf("the app that spins is %+v", app)
	}
	if app := s.Apps["b-rests"]; app.Unsettled || rested != 1 {
		t.Errorf("the app at rest had %d rounds, and is %+v", rested, app)
	}
	if !s.Apps["c-wakes-d"].Unsettled {
		t.Error("two apps that wake each other for ever count as settled")
	}

	d.RevisitAll()
	d.Reconcile(func(*Draft, *fleet.App) {})
	if app := s.Apps["a-spins"]; app.Unsettled || !app.Due.IsZero() {
		t.Errorf("once it rests, it is %+v", app)
	}
}
