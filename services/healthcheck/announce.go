package healthcheck

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/telemetry"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/healthcheck/internal/judge"
)

// commit stores what has changed, with its events, and then passes the verdict
// on. A full disk holds back the events but not the verdict, which work is
// routed by.
func (w *watcher) commit(snapshot judge.Snapshot) {
	log := w.checker.Log
	for _, t := range w.instance.Transitions() {
		e := healthChanged(w.checker.Host, snapshot.Target, t, time.Now())
		log.Debug("health changed", "instance", w.id, "from", t.From, "to", t.To, "reason", t.Reason, telemetry.TraceID(e))
		w.checker.trace(e, snapshot.Target, t)
		w.unsaved = append(w.unsaved, e)
	}
	if !w.failing && snapshot.Equal(w.saved) {
		w.saved = snapshot // Its target may be a later copy, which the next one will share.
		return
	}
	err := w.checker.ledger.Save(w.id, snapshot, w.unsaved...)
	if err == nil {
		w.saved, w.unsaved = snapshot, nil
	} else if !w.failing {
		log.Error("cannot store an instance's health; still trying", "error", err)
	}
	w.failing = err != nil
	w.checker.verdicts.Put(w.id, snapshot.Verdict)
}

// forget announces the end of an instance and removes every trace of it.
func (w *watcher) forget() {
	w.catchUp()
	w.instance.Forget(time.Now())
	w.commit(w.instance.Snapshot())
	w.checker.verdicts.Delete(w.id)
	// A file that stays is found to have no target after the next restart.
	if err := w.checker.ledger.Delete(w.id); err != nil {
		w.checker.Log.Error("cannot forget an instance", "error", err)
	}
}

func healthChanged(host string, target *protocol.Target, t judge.Transition, at time.Time) events.Event {
	port := cmp.Or(t.Port, mainPort(target.Spec))
	data := events.HealthChanged{
		App: target.App, Resource: target.Resource, Instance: target.Instance, Host: host,
		Port: port, Address: target.Addresses[port], URL: target.Remote.Outputs["url"],
		From: t.From, To: t.To, Reason: t.Reason,
	}
	if data.Address != "" {
		data.URL = portURL(target.Spec.Ports[port], data.Address)
	}
	e := events.New("/drover/healthcheck/"+host, fmt.Sprintf("%s-health-%d", target.Instance, t.Number), at, data)
	e.Release, e.TraceParent = target.Release, target.TraceParent
	return e
}

// mainPort falls back on the first port by name, so that the events of an
// instance with any port have an address.
func mainPort(spec manifest.Resource) string {
	if name := spec.MainPort(); name != "" || len(spec.Ports) == 0 {
		return name
	}
	return slices.Min(slices.Collect(maps.Keys(spec.Ports)))
}

// portURL tells what a port speaks from its checks.
func portURL(port manifest.Port, address string) string {
	url := "tcp://" + address
	for _, check := range port.Checks {
		switch {
		case check.HTTP != nil && check.HTTP.TLS:
			return "https://" + address + "/"
		case check.HTTP != nil:
			return "http://" + address + "/"
		case check.WebSocket != nil:
			url = "ws://" + address + "/"
		}
	}
	return url
}
