package provisioner

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/bus/link"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/storage/artifact"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// prelude lets a script wait for the test's cue, and leave it a note.
const prelude = `cue() { until [ -e "$SHARED/$1" ]; do sleep 0.02; done; }; note() { echo "$1" >> "$SHARED/notes"; }; `

func service(script string) manifest.Resource {
	return manifest.Resource{Kind: manifest.Service, Driver: "process", Command: manifest.Command{Shell: prelude + script}, Restart: manifest.RestartAlways}
}

func job(script string) manifest.Resource {
	return manifest.Resource{Kind: manifest.Job, Driver: "process", Command: manifest.Command{Shell: prelude + script}}
}

func duration(d time.Duration) *manifest.Duration { return new(manifest.Duration(d)) }

func (r *rig) assignment(id string, spec manifest.Resource, want protocol.Want) protocol.Assignment {
	if spec.Env == nil {
		spec.Env = map[string]string{"SHARED": r.shared}
	}
	return protocol.Assignment{Instance: id, App: "shop", Resource: "api", Release: "r-1", Spec: spec, Want: want}
}

func (r *rig) put(a protocol.Assignment) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.assigned[a.Instance] = a
	r.assignments.Put(a.Instance, a)
	link.Host(hostName).Wake(r.conn.NATS)
}

func (r *rig) run(id string, spec manifest.Resource) { r.put(r.assignment(id, spec, protocol.WantRun)) }

func (r *rig) want(id string, want protocol.Want) {
	a := locked(r, func() protocol.Assignment { return r.assigned[id] })
	a.Want = want
	r.put(a)
}

func (r *rig) withdraw(id string) {
	r.assignments.Delete(id)
	link.Host(hostName).Wake(r.conn.NATS)
}

func (r *rig) forget(id string) {
	r.t.Helper()
	r.withdraw(id)
	r.await(id, "")
}

func (r *rig) cue(name string) { must(r.t, os.WriteFile(filepath.Join(r.shared, name), nil, 0o600)) }

// judge gives a verdict, and waits for it to reach the planner.
func (r *rig) judge(id string, verdict protocol.Verdict) protocol.Observation {
	r.t.Helper()
	r.verdicts.Put(id, verdict)
	return r.until(id, "the verdict", func(o protocol.Observation) bool { return o.Verdict == verdict })
}

func (r *rig) until(id, what string, holds func(protocol.Observation) bool) (o protocol.Observation) {
	r.t.Helper()
	defer func() {
		if !holds(o) {
			r.t.Logf("the last observation was %+v", o)
		}
	}()
	bustest.Eventually(r.t, id+": "+what, func() bool {
		o = locked(r, func() protocol.Observation { return r.observed[id] })
		return holds(o)
	})
	return o
}

func (r *rig) await(id string, state events.InstanceState) protocol.Observation {
	r.t.Helper()
	return r.until(id, "state "+string(state), func(o protocol.Observation) bool { return o.State == state })
}

func (r *rig) awaitFailure(id string) protocol.Observation {
	r.t.Helper()
	return r.until(id, "a failure", func(o protocol.Observation) bool { return o.Failures > 0 })
}

func (r *rig) logs(request protocol.LogsRequest) protocol.LogsReply {
	r.t.Helper()
	request.App, request.Resource = "shop", "api"
	if a := locked(r, func() protocol.Assignment { return r.assigned[request.Instance] }); a.Spec.Driver == manifest.DriverDocker {
		request.App, request.Resource = a.App, a.Resource
	}
	reply, err := bus.Call[protocol.LogsReply](r.t.Context(), r.conn.NATS, bus.SubjectLogs(hostName), request)
	must(r.t, err)
	return reply
}

func (r *rig) lines(id string) (lines []string) {
	r.t.Helper()
	for _, chunk := range r.logs(protocol.LogsRequest{Instance: id, Tail: 1000}).Chunks {
		if lines = append(lines, chunk.Lines...); chunk.Unfinished {
			lines = lines[:len(lines)-1] // The rest of it is yet to come.
		}
	}
	return lines
}

// awaitLine returns the rest of the first line of output that has this prefix.
func (r *rig) awaitLine(id, prefix string) (rest string) {
	r.t.Helper()
	bustest.Eventually(r.t, id+" to print "+prefix, func() bool {
		return slices.ContainsFunc(r.lines(id), func(line string) (found bool) {
			rest, found = strings.CutPrefix(line, prefix)
			return found
		})
	})
	return rest
}

func (r *rig) awaitPID(id, prefix string) int {
	r.t.Helper()
	pid, err := strconv.Atoi(r.awaitLine(id, prefix))
	must(r.t, err)
	return pid
}

func (r *rig) exec(id, script string, timeout time.Duration) (protocol.ExecReply, error) {
	request := protocol.ExecRequest{Instance: id, Command: manifest.Command{Shell: prelude + script}, Timeout: timeout}
	return bus.Call[protocol.ExecReply](r.t.Context(), r.conn.NATS, bus.SubjectExec(hostName), request)
}

// changes returns the first n events about instances.
func (r *rig) changes(n int) (got []events.Event) {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.t.Context(), time.Minute)
	defer cancel()
	err := r.conn.Events.Subscribe(ctx, events.Subscription{Subjects: []string{"drover.instance.>"}, FromSequence: 1}, func(e events.Event) error {
		if got = append(got, e); len(got) == n {
			cancel()
		}
		return nil
	})
	if len(got) < n {
		r.t.Fatalf("got %d events of %d: %v", len(got), n, err)
	}
	return got[:n]
}

// upload stores an artifact that holds one script, named run.
func (r *rig) upload(script string) manifest.Artifact {
	r.t.Helper()
	dir := r.t.TempDir()
	must(r.t, os.WriteFile(filepath.Join(dir, "run"), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	packed, err := artifact.Pack(dir)
	must(r.t, err)
	defer packed.Close()
	must(r.t, packed.Upload(r.t.Context(), r.conn.JetStream))
	return manifest.Artifact{SHA256: packed.SHA256}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		gotJSON, _ := json.Marshal(got)   //nolint:errchkjson // It only words a failure.
		wantJSON, _ := json.Marshal(want) //nolint:errchkjson // Likewise.
		t.Errorf("%s: got %s, want %s", what, gotJSON, wantJSON)
	}
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q does not mention %q", text, part)
		}
	}
}
