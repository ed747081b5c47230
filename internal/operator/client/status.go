package client

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/mod/semver"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/storage/store"
	"github.com/drover-fleet/drover/pkg/events"
)

// Status is the fleet at one moment.
type Status struct {
	// Fleet is the fleet's id, which is empty until a planner has run.
	Fleet     string            `json:"fleet"`
	Services  []Service         `json:"services"`
	Hosts     []Host            `json:"hosts"`
	Gateways  []Gateway         `json:"gateways"`
	Releases  []Release         `json:"releases"`
	Instances []events.Instance `json:"instances"`
	Alerts    []planning.Alert  `json:"alerts"`
}

// A Host is one machine.
type Host struct {
	Name    string            `json:"name"`
	State   events.HostState  `json:"state"`
	Labels  map[string]string `json:"labels"`
	Address string            `json:"address"`
	Drivers []string          `json:"drivers"`
	Version string            `json:"version"`
	Paused  bool              `json:"paused"`
	// Leaving is true while its instances are being moved, so that it can be removed.
	Leaving bool     `json:"leaving,omitempty"`
	Cordons []Cordon `json:"cordons"`
}

// Status returns the fleet's status, limited to one app unless that is "".
func (c Client) Status(ctx context.Context, only string) (Status, error) {
	state, err := c.State(ctx)
	if err != nil {
		return Status{}, err
	}
	shown, err := apps(state, only)
	if err != nil {
		return Status{}, err
	}
	status := Status{
		Fleet: state.Meta.Fleet, Services: c.services(ctx, state), Gateways: gateways(state),
		Hosts: []Host{}, Releases: []Release{}, Instances: []events.Instance{}, Alerts: []planning.Alert{},
	}
	for host := range fleet.Sorted(state.Hosts) {
		view := Host{
			Name: host.Name, State: host.State, Labels: map[string]string{}, Paused: host.Paused(), Leaving: host.Leaving, Cordons: cordons(state, host),
			Address: host.Info.Address, Drivers: host.Info.Drivers, Version: host.Info.Version,
		}
		maps.Copy(view.Labels, host.Info.Labels)
		status.Hosts = append(status.Hosts, view)
	}
	for app := range fleet.Sorted(shown) {
		for _, release := range app.History() {
			if !release.Status.Ended() && release.Rehearses == "" {
				status.Releases = append(status.Releases, summarize(release))
			}
		}
		for _, i := range app.Instances() {
			status.Instances = append(status.Instances, state.Describe(i))
		}
	}
	for _, alert := range slices.Concat(c.storageTrouble(ctx), planning.Alerts(state, time.Now()), newerHosts(status), c.nameClashes(ctx, status), c.failingWebhooks(ctx)) {
		if alert.App == "" || shown[alert.App] != nil {
			status.Alerts = append(status.Alerts, alert)
		}
	}
	return status, nil
}

// storageTrouble says so if the planner cannot store its decisions. The stored state
// cannot show that.
func (c Client) storageTrouble(ctx context.Context) []planning.Alert {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	if trouble := store.Trouble(ctx, c.Conn); trouble != "" {
		return []planning.Alert{{Kind: "storage", Message: trouble}}
	}
	return nil
}

// nameClashes names the hosts whose name a second machine has tried to take.
func (c Client) nameClashes(ctx context.Context, status Status) []planning.Alert {
	if status.Services[1].State != Up {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	pong, _ := bus.Ping(ctx, c.NATS, bus.SubjectPlannerPing) // Only a planner that answers knows of any.
	var alerts []planning.Alert
	for _, host := range status.Hosts {
		if address, ok := pong.Rivals[host.Name]; ok {
			alerts = append(alerts, planning.Alert{Kind: "name-taken", Host: host.Name, Message: fmt.Sprintf(
				"a second machine, at %[2]s, claimed the name %[1]s and was refused; give it another name, or `drover host remove %[1]s` if it replaces the first",
				host.Name, address)})
		}
	}
	return alerts
}

// newerHosts names the hosts that were upgraded ahead of the planner.
func newerHosts(status Status) []planning.Alert {
	var alerts []planning.Alert
	planner := status.Services[1].Version
	for _, host := range status.Hosts {
		if semver.IsValid(planner) && semver.Compare(host.Version, planner) > 0 {
			alerts = append(alerts, planning.Alert{Kind: "newer", Host: host.Name, Message: fmt.Sprintf(
				"host %s runs Drover %s, which is newer than the planner's %s; upgrade the control plane", host.Name, host.Version, planner)})
		}
	}
	return alerts
}
