package planning

import (
	"slices"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// Vacate moves a host's instances elsewhere, so that it can be removed. With On
// false it lets the host stay after all.
type Vacate struct {
	Host string
	On   bool
}

func (in Vacate) apply(d *decider) error {
	host, err := d.host(in.Host)
	if err != nil || host.Leaving == in.On {
		return err
	}
	if host.Leaving = in.On; in.On {
		if err := d.checkMovable(host); err != nil {
			host.Leaving = false
			return err
		}
	}
	d.putHost(host)
	d.furnish(host)
	return nil
}

// checkMovable says which of a leaving host's instances would be lost with it.
func (d *decider) checkMovable(host *fleet.Host) error {
	refuges := map[*fleet.Resource]*spread{}
	for i := range fleet.Sorted(host.Instances) {
		app := d.Apps[i.App]
		res := app.Resources[i.Resource]
		if res.Course != "" {
			return protocol.Conflict.Errorf("release %[1]s has instances on %[2]s; `drover wait %[1]s` first", app.Running, host.Name)
		}
		if i.Retired() || res.Spec == "" || d.Incumbent(i) != nil || d.SpecOf(i).Kind == manifest.Job {
			continue
		}
		why := anchor(d.State, i)
		if why == "" && !app.Replicas(res.Name, app.Specs[res.Spec]).Each {
			if refuges[res] == nil {
				refuges[res] = refugesOf(d.State, res)
			}
			if refuges[res].next(nil) == "" {
				why = "no other host can take it now"
			}
		}
		if why != "" {
			return protocol.Conflict.Errorf("%s cannot move, because %s; release %s without it there, or give it up with --force", i, why, i.App)
		}
	}
	return nil
}

// RemoveHost deletes a host from the fleet. One that is heard from must have been
// vacated, unless Force is set.
type RemoveHost struct {
	Host  string
	Force bool
}

func (in RemoveHost) apply(d *decider) error {
	host, err := d.host(in.Host)
	switch {
	case err != nil:
		return err
	case in.Force:
	case host.State == events.Online && len(host.Instances) > 0:
		return protocol.Conflict.Errorf("%s still has instances", host.Name)
	default:
		if err := (Vacate{Host: in.Host, On: true}).apply(d); err != nil {
			return err
		}
	}
	// What can move is staged elsewhere before its record goes.
	host.Leaving = true
	d.putHost(host)
	d.reconcile()
	for i := range fleet.Sorted(host.Instances) {
		action := d.action(i, events.StepStop, "")
		action.Status, action.Description = events.ActionSkipped, action.Description+": its host was removed from the fleet"
		d.recordLate(i, action)
		d.uncordon(i, "its host was removed from the fleet")
		d.noteLoss(i)
		d.forget(i)
	}
	for app := range fleet.Sorted(d.Apps) {
		for name, homes := range app.Homes {
			if at := slices.Index(homes, host.Name); at >= 0 {
				app.Homes[name] = slices.Delete(homes, at, at+1)
				d.Put(app)
			}
		}
	}
	d.Delete(host)
	d.countQuorum()
	d.stirAll()
	return nil
}

// noteLoss tells a release that counts on an instance that it has gone with its host.
func (d *decider) noteLoss(i *fleet.Instance) {
	app := d.Apps[i.App]
	release, res := app.Releases[app.Running], app.Resources[i.Resource]
	if release != nil && res.Spec != "" && (res.Course == fleet.Forward || res.Course == "") && !i.Retired() && d.Successor(i) == nil {
		release.LeftOut = append(release.LeftOut, events.Omission{Resource: i.Resource, Reason: i.String() + " was lost when its host was removed"})
		d.Put(release)
	}
}
