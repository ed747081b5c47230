package provisioner

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// ample is a timeout or an interval that no test sees the end of.
const ample = manifest.Duration(time.Hour)

// serveShared is an instance that prints each request, and answers it from $SHARED.
func serveShared() error {
	listener, err := net.Listen("tcp", net.JoinHostPort(os.Getenv("DROVER_ADDRESS"), os.Getenv("PORT")))
	if err != nil {
		return err
	}
	fmt.Println("ready")
	return http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		fmt.Println(request.Method, request.URL.Path)
		http.FileServer(http.Dir(os.Getenv("SHARED"))).ServeHTTP(w, request)
	}))
}

func (r *rig) webService() manifest.Resource {
	spec := service("")
	spec.Command, spec.Ports = manifest.Command{Args: []string{r.config.Supervisor[0], "serve"}}, map[string]manifest.Port{"http": {}}
	return spec
}

func request(method, path string) *manifest.PortRequest {
	return &manifest.PortRequest{Port: "http", HTTPCheck: manifest.HTTPCheck{Method: method, Path: path}}
}

func shellLine(text string) *manifest.ExecCheck {
	return &manifest.ExecCheck{Command: manifest.Command{Shell: prelude + text}}
}

// launch runs a service that prints "ready", and has it pass startup.
func (r *rig) launch(id string, spec manifest.Resource) protocol.Observation {
	r.t.Helper()
	r.run(id, spec)
	r.awaitLine(id, "ready")
	r.await(id, "running")
	return r.judge(id, protocol.Verdict{Health: events.Healthy, Run: 1, Started: true})
}

// change edits the assignment of "a", the instance that the steps below are about.
func (r *rig) change(change func(*protocol.Assignment)) {
	a := locked(r, func() protocol.Assignment { return r.assigned["a"] })
	change(&a)
	r.put(a)
}

// ask begins a round.
func (r *rig) ask(want protocol.Want, quiet bool) {
	r.change(func(a *protocol.Assignment) { a.Want, a.Quiet, a.Round = want, quiet, a.Round+1 })
}

// awaitWork waits for this answer to its latest round.
func (r *rig) awaitWork(state protocol.WorkState, reason string) protocol.Observation {
	r.t.Helper()
	round := locked(r, func() int64 { return r.assigned["a"].Round })
	return r.until("a", fmt.Sprintf("work %s %q in round %d", state, reason, round), func(o protocol.Observation) bool {
		return o.Work.Round == round && o.Work.State == state && strings.Contains(o.Work.Reason, reason)
	})
}

// everSaid reports whether any observation so far gave this answer to a round.
func (r *rig) everSaid(state protocol.WorkState, round int64) bool {
	return locked(r, func() bool {
		return slices.ContainsFunc(r.history, func(o protocol.Observation) bool { return o.Work.State == state && o.Work.Round == round })
	})
}

// share writes a file in $SHARED, all at once.
func (r *rig) share(name, content string) {
	path := filepath.Join(r.shared, name)
	must(r.t, os.WriteFile(path+".new", []byte(content), 0o600))
	must(r.t, os.Rename(path+".new", path))
}

// noted returns the words that scripts have added to $SHARED/notes.
func (r *rig) noted() string {
	content, _ := os.ReadFile(filepath.Join(r.shared, "notes"))
	return strings.Join(strings.Fields(string(content)), " ")
}

func (r *rig) awaitNotes(want string) {
	r.t.Helper()
	bustest.Eventually(r.t, "the notes "+want, func() bool { return r.noted() == want })
}
