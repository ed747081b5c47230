package manifest

import (
	"fmt"
	"testing"
	"time"
)

func TestDrainDefaults(t *testing.T) {
	const timeout, interval = Duration(5 * time.Second), Duration(time.Second)
	drain := func(text string) Drain {
		m := mustParse(t, api("ports: {http: {}, admin: {}}", "drain: "+text))
		checkRoundTrip(t, m)
		return m.Resources["api"].Drain
	}
	wantSame(t, drain("{quiet: {http: {}}}").Quiet, &Hook{HTTP: &PortRequest{"http", HTTPCheck{Method: "POST", Path: "/"}}, Timeout: timeout})
	wantSame(t, drain("{quiet: {signal: sigtstp}, resume: {http: {port: admin, method: put, body: [1]}}}").Resume, &Hook{
		HTTP:    &PortRequest{"admin", HTTPCheck{Method: "PUT", Path: "/", Body: "[1]", Headers: map[string]string{"Content-Type": "application/json"}}},
		Timeout: timeout,
	})
	wantSame(t, drain("{busy: {http: {path: /busy}}}").Busy, &Busy{HTTP: &PortRequest{"http", HTTPCheck{Method: "GET", Path: "/busy"}}, Interval: interval, Timeout: timeout})
	wantSame(t, drain("{busy: {metric: {names: [b, a, b]}}}").Busy, &Busy{Metric: &Metric{"http", "/metrics", []string{"a", "b"}}, Interval: interval, Timeout: timeout})
}

func TestAKnownProgramSetsWhatTheManifestLeavesOut(t *testing.T) {
	for fields, want := range map[string]string{
		"command: ./app":                                             " TERM start-first",
		"command: nginx -p .":                                        "nginx QUIT start-first",
		"command: nginx, stop: {signal: TERM}":                       "nginx TERM start-first",
		"command: nginx, drain: {like: none}":                        "none TERM start-first",
		"command: [celery, beat]":                                    "celery-beat TERM stop-first",
		"command: [celery, beat], rollout: {order: start-first}":     "celery-beat TERM start-first",
		"command: ./beat.sh, drain: {like: celery-beat}":             "celery-beat TERM stop-first",
		"image: 'postgres:16', command: [-c, jit=off]":               "postgres TERM start-first",
		"image: 'postgres:16', command: ./backup":                    "  start-first",
		"image: shop, entrypoint: [celery], command: [-A, a, beat]":  "celery-beat TERM stop-first",
		"image: shop, entrypoint: [./enter], command: 'bin/sidekiq'": "sidekiq TERM start-first",
		"command: nginx, kind: job":                                  " TERM ",
	} {
		m := mustParse(t, "app: shop\nresources:\n  api: {"+fields+"}")
		checkRoundTrip(t, m)
		r := m.Resources["api"]
		if got := fmt.Sprintf("%s %s %s", r.Drain.Like, r.Stop.Signal, r.Rollout.Order); got != want {
			t.Errorf("%s: like, signal and order are %q, want %q", fields, got, want)
		}
	}
}

func TestDrainFaults(t *testing.T) {
	tests := []struct{ fields, want string }{
		{"drain: {deadline: 0s}", "drain.deadline: must be longer than 0s"},
		{"drain: {on_deadline: kill}", `drain.on_deadline: want hold, skip or force, got "kill"`},
		{"drain: {like: resque}", `drain.like: want one of celery, celery-beat, gunicorn, nginx, postgres, puma, redis, rq, sidekiq, uvicorn, none, got "resque"`},
		{"drain: {quiet: {}}", "drain.quiet: a hook has exactly one of signal, http and exec"},
		{"drain: {quiet: {signal: HUP, exec: {command: x}}}", "drain.quiet: a hook has exactly one of signal, http and exec"},
		{"drain: {quiet: {signal: sigkill}}", "drain.quiet.signal: no process can handle KILL, so it would cut the instance's work"},
		{"drain: {quiet: {signal: STOP}}", "drain.quiet.signal: no process can handle STOP, so it would cut the instance's work"},
		{"drain: {quiet: {signal: HUP, timeout: 0s}}", "drain.quiet.timeout: must be longer than 0s"},
		{"drain: {quiet: {exec: {command: 'a ${PORT}'}}}", "drain.quiet.exec.command: uses ${PORT}, and the resource has no ports"},
		{"drain: {quiet: {http: {}}}", "drain.quiet.http.port: the resource has no ports"},
		{"drain: {quiet: {http: {pth: /}}}, ports: {a: {}}", `drain.quiet.http.pth: unknown key; did you mean "path"?`},
		{"drain: {resume: {signal: CONT}}", "drain.resume: undoes quiet, and there is no quiet"},
		{"drain: {busy: {}}", "drain.busy: a busy probe has exactly one of http, exec and metric"},
		{"drain: {busy: {exec: {command: x}, interval: 0s}}", "drain.busy.interval: must be longer than 0s"},
		{"drain: {busy: {http: {}}}, ports: {a: {}, b: {}}", "drain.busy.http.port: missing, and none of the resource's ports is named http; name one"},
		{"drain: {busy: {http: {port: htp}}}, ports: {http: {}}", `drain.busy.http.port: the resource has no port named "htp"; did you mean "http"?`},
		{"drain: {busy: {http: {path: busy}}}, ports: {a: {}}", `drain.busy.http.path: want a URL path that starts with /, got "busy"`},
		{"drain: {busy: {metric: {}}}, ports: {a: {}}", "drain.busy.metric.names: missing; list the gauges that count the instance's work"},
		{"drain: {busy: {metric: {names: [z, 'a{b}']}}}, ports: {a: {}}", `drain.busy.metric.names[1]: want a gauge's name with no labels, got "a{b}"`},
		{"drain: {leases: true}, env: {DROVER_REDIS: a}", "env.DROVER_REDIS: Drover sets this variable for a resource with drain.leases"},
	}
	for _, tt := range tests {
		t.Run(tt.fields, func(t *testing.T) {
			_, err := parseTexts(nil, "app: shop\nresources:\n  api: {command: x, "+tt.fields+"}")
			wantFaults(t, err, "a.yaml:3: resources.api."+tt.want)
		})
	}
}
