package sim

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// ending is how every random run ends: trouble stops, and a release converges.
var ending = []string{"calm", "apply 1.0.9", "calm", "converged 1.0.9"}

// Random plays the run that a seed stands for. It returns the commands as far
// as it got, and the rule that was broken, if any.
func Random(seed uint64) (script []string, err error) {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), world: New()}
	do := func(lines ...string) {
		for _, line := range lines {
			if err == nil {
				script = append(script, line)
				_, err = g.world.Do(line)
			}
		}
	}
	do("hosts h1 h2 h3", "size h1 gpus=1", "size h2 gpus=2", "size h3 gpus=2", "gateways g1 g2", g.manifest(), "apply 1.0.1")
	for range 10 + g.IntN(40) {
		do(g.next()...)
	}
	g.tame = true
	do(g.manifest())
	do(ending...)
	return script, err
}

// Shrink drops each command of a failing script that the failure does not need.
func Shrink(script []string) []string {
	kind := func(script []string) string {
		w := New()
		for _, line := range script {
			if _, err := w.Do(line); errors.Is(err, ErrScript) {
				break
			} else if err != nil {
				first, _, _ := strings.Cut(err.Error(), "\n")
				return strings.Map(func(r rune) rune { return max(r, '9') }, first) // Numbers may differ.
			}
		}
		return ""
	}
	want := kind(script)
	for size := 0; size != len(script); {
		size = len(script)
		for n, line := range slices.Backward(script) {
			if shorter := slices.Delete(slices.Clone(script), n, n+1); !slices.Contains(ending, line) && kind(shorter) == want {
				script = shorter
			}
		}
	}
	return script
}

type generator struct {
	*rand.Rand
	world *World
	// tame leaves out the settings that let a release pass over an instance.
	tame bool
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

// rarely returns text one time in n, and otherwise "".
func (g *generator) rarely(n int, text string) string {
	if g.IntN(n) > 0 {
		return ""
	}
	return text
}

func (g *generator) wild(n int, text string) string {
	if g.tame {
		return ""
	}
	return g.rarely(n, text)
}

func (g *generator) host() string { return g.pick(slices.Sorted(maps.Keys(g.world.hosts))...) }

func (g *generator) peer() string { return g.pick(slices.Sorted(maps.Keys(g.world.links))...) }

func (g *generator) version() string { return g.pick("1.0.1", "1.0.2", "1.0.3", "1.0.4") }

func (g *generator) instance() string {
	return g.world.Shorten(g.pick(append(slices.Sorted(maps.Keys(g.world.state().Instances)), "none")...))
}

func (g *generator) next() []string {
	release := fmt.Sprint("r", g.world.story.counts["r"])
	var line string
	switch n := g.IntN(100); {
	case n < 6:
		return []string{g.manifest(), "apply " + g.version()}
	case n < 20:
		line = "apply " + g.version() + g.rarely(8, " only=api") + g.rarely(8, " host="+g.host())
	case n < 29:
		line = g.pick("rollback", "rollback", "restart", "cancel "+release, "cancel "+release, "promote "+release, "promote "+release, "destroy")
	case n < 42:
		line = g.pick("work", "work", "finish", "work "+g.instance(), "finish "+g.instance(), "handover")
	case n < 50:
		line = g.pick("mend", "fault "+string(faultKinds[g.IntN(len(faultKinds))])+g.rarely(2, " v="+g.version())+g.rarely(2, " host="+g.host()))
	case n < 57:
		line = "pass " + g.pick("3s", "3s", "1m", "10m", "2h", "25h")
	case n < 64:
		line = g.pick("pause "+g.host(), "unpause "+g.host(), "cordon "+g.host()+" ops ttl=5m"+g.rarely(2, " wait=1"), "uncordon "+g.host()+" ops")
	case n < 71:
		line = g.pick("silence ", "cut ", "join ", "join ") + g.peer()
	case n < 78:
		line = g.pick("crash "+g.instance(), "reboot "+g.host(), "force "+g.instance(), "takeover", "redis down", "redis up",
			"resolve "+g.instance()+" "+g.pick("succeeded", "failed", "retry"), "forget g2", "gateways g2", "close "+g.host(), "plan "+g.version())
	case n < 83:
		line = g.pick("manual", "auto")
	default:
		lines := make([]string, 1+g.IntN(6))
		for n := range lines {
			lines[n] = g.pick("hear ", "act ", "send ", "deliver ", "repeat ", "exchange ", "exchange ", "exchange ") + g.peer()
		}
		return lines
	}
	return []string{line}
}

func (g *generator) manifest() string {
	var resources, needs string
	if g.IntN(3) == 0 {
		resources, needs = `migrate: {kind: job, command: "`+g.pick("m", "m ${var.v}")+`"}, `, "depends_on: [migrate], "
	}
	resources += "api: " + g.service("api", needs)
	if g.IntN(2) == 0 {
		resources += ", worker: " + g.service("worker", g.pick("", needs, "depends_on: [api], "))
	}
	return fmt.Sprintf("manifest {resources: {%s}, rollout: {%son_failure: %s}%s}", resources, g.wild(10, "cordon: false, "),
		g.pick("rollback", "rollback", "keep"), g.rarely(4, ", verify: [{name: smoke, exec: {resource: api, command: smoke}}]"))
}

func (g *generator) service(name, needs string) string {
	port := g.rarely(2, "route: /"+name+", ") + g.rarely(4, "checks: [{tcp: {}}], ")
	order := "order: " + g.pick("start-first", "stop-first")
	if g.IntN(5) == 0 {
		port, order = port+"port: "+g.pick("80", "81"), "order: stop-first"
		if g.tame {
			port += fmt.Sprint(len(name)) // Two services cannot share a port.
		}
	}
	needs += g.wild(3, "gpus: 1, ")
	drain := g.pick("", "", "quiet: {signal: TSTP}, ", "quiet: {signal: TSTP}, resume: {signal: CONT}, ")
	if drain != "" || g.IntN(4) == 0 {
		drain += "busy: {exec: {command: busy}}, "
	}
	drain += g.rarely(4, "leases: true, ") + "on_deadline: " + g.pick("hold", "hold", "skip", "force")
	rollout := g.rarely(4, "batch: 2, ") + g.rarely(4, "canary: 1, ") + g.rarely(4, "bake: 30s, ") +
		g.rarely(8, "promote: manual, ") + g.wild(10, "cordon_after: 2, ") + order
	return fmt.Sprintf(`{command: "%s", %sreplicas: %s, ports: {http: {%s}}, drain: {%s}, rollout: {%s}}`,
		g.pick("run ${var.v}", "run ${var.v}", "run ${var.v}", "run"), needs, g.pick("1", "2", "3", "each"), port, drain, rollout)
}
