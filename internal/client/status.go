package client

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/mod/semver"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/wire"
	"github.com/drover-fleet/drover/pkg/events"
)

// pingTimeout is spent only on a service that is connected and does not answer.
const pingTimeout = 2 * time.Second

const plannerHint = "start it with `drover serve planner`, or everything with `drover up`"

// Status is the fleet at one moment.
type Status struct {
	Services  []Service         `json:"services"`
	Hosts     []Host            `json:"hosts"`
	Gateways  []Gateway         `json:"gateways"`
	Releases  []Release         `json:"releases"`
	Instances []events.Instance `json:"instances"`
	Alerts    []planning.Alert  `json:"alerts"`
}

// A Service is one of the parts that a fleet needs.
type Service struct {
	Name string `json:"name"`
	Host string `json:"host,omitempty"`
	// State is "up", "missing", or "unused" for a Redis that was not asked for.
	State   string `json:"state"`
	Version string `json:"version,omitempty"`
	// Hint says how to start one that is missing.
	Hint string `json:"hint,omitempty"`
}

// The states of a service.
const (
	Up      = "up"
	Missing = "missing"
	Unused  = "unused"
)

// A Host is one machine.
type Host struct {
	Name    string            `json:"name"`
	State   events.HostState  `json:"state"`
	Labels  map[string]string `json:"labels"`
	Address string            `json:"address"`
	Drivers []string          `json:"drivers"`
	Version string            `json:"version"`
	Paused  bool              `json:"paused"`
	Cordons []Cordon          `json:"cordons"`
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
		Services: c.Services(ctx, state), Gateways: Gateways(state),
		Hosts: []Host{}, Releases: []Release{}, Instances: []events.Instance{}, Alerts: []planning.Alert{},
	}
	for host := range fleet.Sorted(state.Hosts) {
		view := Host{
			Name: host.Name, State: host.State, Labels: map[string]string{}, Paused: host.Paused(), Cordons: cordons(state, host),
			Address: host.Info.Address, Drivers: host.Info.Drivers, Version: host.Info.Version,
		}
		maps.Copy(view.Labels, host.Info.Labels)
		status.Hosts = append(status.Hosts, view)
	}
	for app := range fleet.Sorted(shown) {
		if running := app.Releases[app.Running]; running != nil {
			status.Releases = append(status.Releases, brief(running))
		}
		for _, i := range app.Instances() {
			status.Instances = append(status.Instances, state.Describe(i))
		}
	}
	for _, alert := range append(planning.Alerts(state, time.Now()), newerHosts(status)...) {
		if alert.App == "" || shown[alert.App] != nil {
			status.Alerts = append(status.Alerts, alert)
		}
	}
	return status, nil
}

// Services asks each service that the fleet needs whether it is there.
func (c Client) Services(ctx context.Context, state *fleet.State) []Service {
	services := []Service{
		{Name: "nats", State: Up, Version: c.NATS.ConnectedServerVersion()},
		{Name: "planner", Hint: plannerHint},
		{Name: "reporter", Hint: "start it with `drover serve reporter`"},
	}
	subjects := map[int]string{1: wire.SubjectPlannerPing, 2: wire.SubjectReporterPing}
	for host := range fleet.Sorted(state.Hosts) {
		for _, name := range []string{"provisioner", "healthcheck"} {
			subjects[len(services)] = wire.SubjectHostPing(host.Name, name)
			hint := fmt.Sprintf("start it there with `drover serve %s --host %s`", name, host.Name)
			services = append(services, Service{Name: name, Host: host.Name, Hint: hint})
		}
	}
	for g := range fleet.Sorted(state.Gateways) {
		subjects[len(services)] = wire.SubjectGatewayPing(g.Name)
		hint := fmt.Sprintf("start it with `drover serve gateway --name %[1]s`, or `drover gateway forget %[1]s`", g.Name)
		services = append(services, Service{Name: "gateway", Host: g.Name, Hint: hint})
	}
	if len(state.Gateways) == 0 && routed(state) {
		services = append(services, Service{Name: "gateway", State: Missing, Hint: "routes need one; start it with `drover serve gateway`"})
	}
	services = append(services, redis(state.Meta.Redis))
	if len(state.Hosts) == 0 {
		hint := "no host has joined; start one with `drover serve provisioner healthcheck --host NAME`"
		services = append(services, Service{Name: "provisioner", State: Missing, Hint: hint})
	}

	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	var pings sync.WaitGroup
	for n, subject := range subjects {
		pings.Go(func() {
			services[n].State = Missing
			if pong, err := bus.Call[wire.Pong](ctx, c.NATS, subject, struct{}{}); err == nil {
				services[n].State, services[n].Version, services[n].Hint = Up, pong.Version, ""
			}
		})
	}
	pings.Wait()
	return append(services, c.WebhookService(context.WithoutCancel(ctx)))
}

func routed(state *fleet.State) bool {
	for _, i := range state.Instances {
		if state.SpecOf(i).Routed() {
			return true
		}
	}
	return false
}

// redis describes Redis as the planner last found it.
func redis(r fleet.Redis) Service {
	switch {
	case !r.Used:
		return Service{Name: "redis", State: Unused}
	case r.Down != "":
		return Service{Name: "redis", State: Missing, Hint: r.Down + "; drains that count leases wait until it is started again"}
	}
	return Service{Name: "redis", State: Up}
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
