package sim

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/planning"
	"github.com/drover-fleet/drover/internal/wire"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// ErrScript is wrapped by the error for a command that makes no sense.
var ErrScript = errors.New("bad command")

// Do carries out a command, lets the world come to rest, and returns what
// happened. An error that is not an [ErrScript] means that a rule was broken.
//
// An operator's commands are:
//
//	manifest YAML                    set the manifest; ${var.v} is its version
//	apply|plan V [only=R,R] [host=H,H] [app=A] [sequence=N] [reset=1] [again=1] [VAR=X]
//	rollback|restart|destroy [only=R,R] [app=A]
//	cancel|promote RELEASE           force INSTANCE       resolve INSTANCE OUTCOME
//	pause|unpause HOST               forget GATEWAY       close HOST...
//	cordon|renew HOST OWNER [ttl=D] [wait=1]              uncordon HOST OWNER
//	vacate|stay HOST                 remove HOST [force=1]
//
// These change the world, where a peer is a host, a gateway or redis:
//
//	hosts NAME... [LABEL=X]          gateways NAME...     leave GATEWAY
//	size HOST [gpus=N] [cpus=N]      push IMAGE DIGEST
//	advertise HOST IP
//	work|finish [INSTANCE...]        offer new work, or end all that there is
//	handover [INSTANCE...]           end requests and leases, each leaving a task behind
//	fault KIND [v=V] [host=H]        mend
//	crash INSTANCE                   reboot HOST          redis down|up
//	cut PEER                         nothing passes, and the planner has yet to notice
//	silence PEER                     nothing passes, and it has noticed
//	join PEER                        pass DURATION        takeover
//	lapsed HOST OWNER                garbage
//	manual, auto                     stop and resume the coming to rest
//	hear|act|send|deliver|repeat|exchange PEER            one part of an exchange, or all
//
// These look:
//
//	show, keys                       instances and alerts, and Redis
//	calm                             end all trouble, and check that nothing is left over
//	converged V                      check that the fleet runs the manifest
func (w *World) Do(line string) (told []string, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case violation:
			err = errors.New(w.story.shorten(string(cause)))
		case misuse:
			err = fmt.Errorf("%w: %s", ErrScript, cause)
		default:
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
		told, w.story.lines = w.story.lines, nil
	}()
	if text, ok := strings.CutPrefix(line, "manifest"); ok {
		w.manifest = text
		return nil, nil
	}
	if c := parse(line); !w.operate(c) && !w.disturb(c) && !w.carry(c) && !w.look(c) {
		panic(misuse("there is no command " + c.verb))
	}
	if !w.manual {
		w.settle()
	}
	w.story.tellWaits(w.state())
	return nil, nil
}

// Shorten gives the ids in a text the names that commands know them by.
func (w *World) Shorten(text string) string { return w.story.shorten(text) }

// A misuse is what a world panics with when a command makes no sense.
type misuse string

func must[T any](value T, err error) T {
	if err != nil {
		panic(misuse(err.Error()))
	}
	return value
}

func lookUp[T any](all map[string]*T, name string) *T {
	if all[name] == nil {
		panic(misuse("there is no " + name))
	}
	return all[name]
}

type command struct {
	verb    string
	args    []string
	options map[string]string
}

func parse(line string) command {
	verb, rest, _ := strings.Cut(line, " ")
	c := command{verb: verb, options: map[string]string{}}
	for word := range strings.FieldsSeq(rest) {
		if key, value, ok := strings.Cut(word, "="); ok {
			c.options[key] = value
		} else {
			c.args = append(c.args, word)
		}
	}
	return c
}

func (c command) arg(n int) string {
	if n >= len(c.args) {
		panic(misuse(c.verb + " needs more arguments"))
	}
	return c.args[n]
}

func (c command) list(option string) []string {
	if c.options[option] == "" {
		return nil
	}
	return strings.Split(c.options[option], ",")
}

func (c command) app() string { return cmp.Or(c.options["app"], "shop") }

// disturb carries out a command that changes the world.
func (w *World) disturb(c command) bool {
	switch c.verb {
	case "hosts":
		for _, name := range c.args {
			info := wire.HostInfo{Drivers: []string{manifest.DriverProcess, manifest.DriverDocker}, Address: name + ".test"}
			if len(c.options) > 0 {
				info.Labels = c.options
			}
			w.hosts[name] = &host{world: w, name: name, info: info, processes: map[string]*process{}}
			w.links[name] = &link{peer: w.hosts[name]}
		}
	case "size":
		info := &lookUp(w.hosts, c.arg(0)).info
		info.GPUs, info.CPUs = must(strconv.Atoi(cmp.Or(c.options["gpus"], "0"))), must(strconv.ParseFloat(cmp.Or(c.options["cpus"], "0"), 64))
	case "advertise":
		lookUp(w.hosts, c.arg(0)).info.Address = c.arg(1)
	case "push":
		w.tags[c.arg(0)] = c.arg(1)
	case "gateways":
		for _, name := range c.args {
			if w.gateways[name] == nil {
				w.gateways[name] = &gateway{world: w, name: name}
				w.links[name] = &link{peer: w.gateways[name]}
			}
		}
	case "leave":
		g := lookUp(w.gateways, c.arg(0))
		info := g.info()
		info.Leaving = true
		g.end()
		w.step(planning.GatewayReport{Gateway: g.name, Info: info})
	case "work", "finish", "handover", "crash":
		w.burden(c)
	case "fault":
		if !slices.Contains(faultKinds, faultKind(c.arg(0))) {
			panic(misuse("there is no fault " + c.arg(0)))
		}
		w.faults = append(w.faults, fault{faultKind(c.arg(0)), c.options["v"], c.options["host"]})
	case "mend":
		w.faults = nil
	case "reboot":
		lookUp(w.hosts, c.arg(0)).reboot()
	case "redis":
		w.redis.down = c.arg(0) == "down"
	case "pass":
		w.pass(must(time.ParseDuration(c.arg(0))))
	case "takeover":
		w.takeOver()
	case "lapsed":
		w.step(planning.Lapsed{Host: c.arg(0), Owner: c.arg(1)})
	case "garbage":
		w.sequence++
		w.step(planning.SetAside{Subject: "drover.manifest.changed.shop", Sequence: w.sequence, Reason: "it is not a CloudEvent"})
	case "manual", "auto":
		w.manual = c.verb == "manual"
	default:
		return false
	}
	return true
}

// burden acts on the processes that a command names, or on all.
func (w *World) burden(c command) {
	for _, p := range w.processes() {
		named := slices.ContainsFunc(c.args, func(name string) bool { return w.story.id(name) == p.Instance })
		switch {
		case !named && len(c.args) > 0, p.isJob(), !p.alive():
		case c.verb == "finish":
			p.load = load{}
		case c.verb == "handover":
			tasks := p.tasks + p.leases
			for _, requests := range p.requests {
				tasks += requests
			}
			p.load = load{tasks: tasks}
		case c.verb == "crash":
			p.die("it exited with code 2")
		default:
			w.story.say("%s takes %s", p.Instance, cmp.Or(strings.Join(w.offer(p), ", "), "no work"))
		}
	}
}

// carry carries out a command about a link.
func (w *World) carry(c command) bool {
	do, ok := map[string]func(*link){
		"cut":      (*link).sever,
		"join":     func(l *link) { l.cut = false },
		"act":      (*link).act,
		"send":     (*link).send,
		"deliver":  w.deliver,
		"exchange": func(l *link) { w.exchange(l) },
		"repeat":   func(l *link) { l.last = nil },
		"hear": func(l *link) {
			if !l.cut {
				l.hear()
			}
		},
		"silence": func(l *link) {
			l.sever()
			w.step(planning.HostSilent{Host: c.arg(0)}, planning.GatewaySilent{Gateway: c.arg(0)})
		},
	}[c.verb]
	if ok {
		do(lookUp(w.links, c.arg(0)))
	}
	return ok
}

func (w *World) look(c command) bool {
	switch c.verb {
	case "show":
		w.show()
	case "keys":
		w.showKeys()
	case "calm":
		w.calm()
	case "converged":
		w.checkConverged(w.parseManifest(c))
	default:
		return false
	}
	return true
}
