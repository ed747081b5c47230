package known_test

import (
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/known"
)

func name(p *known.Program) string {
	if p == nil {
		return ""
	}
	return p.Name
}

func TestAShellLineNamesItsProgram(t *testing.T) {
	for line, want := range map[string]string{
		"sidekiq -r ./jobs.rb": "sidekiq",
		"cd app && RAILS_ENV=production exec bundle exec sidekiq": "sidekiq",
		`TITLE="a; b" bin/sidekiq 2>&1 | tee log`:                 "sidekiq",
		"/usr/bin/python3 -u -m celery -A tasks worker":           "celery",
		"celery -A beat worker -Q beat":                           "celery",
		"celery -A tasks worker -B":                               "celery-beat",
		"./migrate; poetry run celery --app=tasks \\\n beat":      "celery-beat",
		"while true; do celery -A tasks beat -l info; done":       "celery-beat",
		"python manage.py rqworker high":                          "rq",
		"nginx -g 'daemon off;'":                                  "nginx",
		"/usr/lib/postgresql/15/bin/postgres -D data":             "postgres",

		"celery -A tasks flower":         "",
		"nginx -t && ./app":              "",
		"./wait-for postgres && ./app":   "",
		"psql -U postgres":               "",
		"echo 'done; sidekiq'":           "",
		"./sidekiq-exporter":             "",
		"python3 /opt/nginx/exporter.py": "",
	} {
		if got := name(known.InCommand([]string{"/bin/sh", "-c", line})); got != want {
			t.Errorf("%q names %q, want %q", line, got, want)
		}
	}
}

func TestAListOrATitleNamesItsProgram(t *testing.T) {
	for line, want := range map[string]string{
		"ruby3.1 /usr/bin/sidekiq -r ./jobs.rb":                             "sidekiq",
		"sidekiq 6.4.1 shop [0 of 10 busy]":                                 "sidekiq",
		"[celeryd: celery@a:MainProcess] -active- (-A tasks worker)":        "celery",
		"[celeryd: celery@a:MainProcess] -active- (-A tasks worker --beat)": "celery-beat",
		"[celery beat] -A tasks beat":                                       "celery-beat",
		"nginx: master process /usr/sbin/nginx -p .":                        "nginx",
		"docker-entrypoint.sh postgres":                                     "postgres",
		"puma 5.6.5 (tcp://127.0.0.1:3000) [shop]":                          "puma",
		"/bin/sh ./start.sh sidekiq":                                        "",
	} {
		if got := name(known.InCommand(strings.Fields(line))); got != want {
			t.Errorf("%q names %q, want %q", line, got, want)
		}
	}
}

func TestAnImageNamesItsProgram(t *testing.T) {
	for image, want := range map[string]string{
		"postgres:16": "postgres", "localhost:5000/library/nginx@sha256:ab": "nginx", "nginx/exporter": "", "": "",
	} {
		if got := name(known.InImage(image)); got != want {
			t.Errorf("%q names %q, want %q", image, got, want)
		}
	}
}

func TestTitlesShowWork(t *testing.T) {
	for _, c := range []struct{ program, title, want string }{
		{"sidekiq", "ruby /usr/bin/sidekiq", "no holder"},
		{"sidekiq", "sidekiq 6.4.1 [0 of 10 busy]", "busy"},
		{"sidekiq", "sidekiq 6.4.1 [10 of 10 busy] stopping", "busy"},
		{"sidekiq", "sidekiq 6.4.1 [0 of 10 busy] stopping", "idle"},
		{"postgres", "postgres: checkpointer", "no holder"},
		{"postgres", "postgres: 15/main: walsender copy 10.0.0.2(4100) streaming 0/3000148", "no holder"},
		{"postgres", "postgres: shop shop 127.0.0.1(4100) idle in transaction", "busy"},
		{"postgres", "postgres: shop idle [local]", "busy"},
		{"postgres", "postgres: 15/main: shop shop ::1(4100) idle", "idle"},
	} {
		got, work := "busy", known.Named(c.program).Work
		if !work.Holder(c.title) {
			got = "no holder"
		} else if work.Idle(c.title) {
			got = "idle"
		}
		if got != c.want {
			t.Errorf("%q is %s, want %s", c.title, got, c.want)
		}
	}
}
