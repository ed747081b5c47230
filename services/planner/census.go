package planner

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/pkg/events"
)

// scrapeTimeout leaves room within Prometheus's own ten seconds.
const scrapeTimeout = 5 * time.Second

// A census is gauges that are made anew for each scrape, so none is ever stale.
type census []prometheus.Collector

func (c *census) gauge(name, help string, labels ...string) func(values ...string) prometheus.Gauge {
	gauges := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	*c = append(*c, gauges)
	return gauges.WithLabelValues
}

// Describe implements [prometheus.Collector]. What there is depends on the scrape.
func (*meters) Describe(chan<- *prometheus.Desc) {}

// Collect implements [prometheus.Collector]. Only the active planner speaks for
// the fleet, so that sums over planners are right.
func (m *meters) Collect(out chan<- prometheus.Metric) {
	var c census
	active := c.gauge("drover_planner_active", "1 in the planner that decides, 0 in one that stands by.")()
	if t := m.active.Load(); t != nil {
		active.Set(1)
		ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
		defer cancel()
		taken := make(chan census, 1)
		t.arrive(ctx, func(*batch) { taken <- m.survey(t.state, time.Now()) })
		select {
		case gauges := <-taken:
			c = append(c, gauges...)
		case <-ctx.Done():
		}
		c = append(c, t.lags(ctx)...)
	}
	for _, gauges := range c {
		gauges.Collect(out)
	}
}

func (m *meters) survey(state *fleet.State, now time.Time) (c census) {
	hosts := c.gauge("drover_hosts", "Hosts.", "state")
	gateways := c.gauge("drover_gateways", "Gateways that drains wait for.", "state")
	for _, s := range []events.HostState{events.Online, events.Silent} {
		hosts(string(s))
		gateways(string(s))
	}
	for _, g := range state.Gateways {
		gateways(string(g.State)).Inc()
	}
	paused := c.gauge("drover_hosts_paused", "Hosts that are paused.")()
	cordons := c.gauge("drover_cordons", "Cordons in force.", "scope")
	whole, partial := cordons("host"), cordons("instances")
	for _, host := range state.Hosts {
		hosts(string(host.State)).Inc()
		if host.Paused() {
			paused.Inc()
		}
		for _, cordon := range host.Cordons {
			if cordon.InForce() {
				whole.Inc()
			}
		}
		for _, cordon := range state.Cordons(host).Cordons {
			if len(cordon.Instances) > 0 {
				partial.Inc()
			}
		}
	}
	alerts := c.gauge("drover_alerts", "Alerts, as drover status shows them.", "kind")
	for _, alert := range planning.Alerts(state, now) {
		alerts(alert.Kind).Inc()
	}
	return append(c, m.surveyApps(state, now)...)
}

func (m *meters) surveyApps(state *fleet.State, now time.Time) (c census) {
	running := c.gauge("drover_releases_running", "Releases under way.", "app")
	instances := c.gauge("drover_instances", "Instances.", "app", "state", "health")
	drains := c.gauge("drover_drains", "Instances that take no new work and still have some.", "app")
	overdue := c.gauge("drover_drains_overdue", "Those of them that are past their deadline.", "app")
	var longest time.Duration
	for app := range fleet.Sorted(state.Apps) {
		name := m.apps.Of(app.Owner())
		m.expect(app.Owner())
		releasing, draining, late := running(name), drains(name), overdue(name)
		if app.Running != "" {
			releasing.Inc()
		}
		for _, i := range app.Instances() {
			shown := state.Describe(i)
			instances(name, string(shown.State), string(shown.Health)).Inc()
			if len(state.Blockers(i)) == 0 {
				continue
			}
			draining.Inc()
			longest = max(longest, now.Sub(i.Drain.Since))
			if i.Drain.Overdue {
				late.Inc()
			}
		}
	}
	c.gauge("drover_drain_longest_seconds", "How long the oldest of the drains has lasted.")().Set(longest.Seconds())
	return c
}

// lags asks NATS how far behind each durable subscriber is, whether or not it is
// running. The stream's limit on consumers bounds their number.
func (t *term) lags(ctx context.Context) (c census) {
	lag := c.gauge("drover_consumer_lag_events", "Events that a durable consumer has yet to acknowledge.", "consumer")
	stream, err := t.Conn.JetStream.Stream(ctx, events.Stream)
	if err == nil {
		consumers := stream.ListConsumers(ctx)
		for info := range consumers.Info() {
			if info.Config.Durable != "" {
				lag(info.Name).Set(float64(info.NumPending) + float64(info.NumAckPending))
			}
		}
		err = consumers.Err()
	}
	if err != nil {
		t.Log.Warn("cannot measure the consumers' lag", "error", err)
	}
	return c
}
