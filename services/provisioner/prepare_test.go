package provisioner

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/pkg/manifest"
)

const served = "#!/bin/sh\necho downloaded\n"

// downloaded returns a job whose artifact comes from a server that first calls admit.
func downloaded(t *testing.T, admit func(*http.Request) bool) manifest.Resource {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !admit(request) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, served)
	}))
	t.Cleanup(server.Close)
	spec := job("./run")
	spec.Artifact = manifest.Artifact{URL: server.URL + "/run", SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(served)))}
	return spec
}

func TestInstancesShareADownloadThatRidesOutAHiccup(t *testing.T) {
	r := newRig(t)
	var requests atomic.Int32
	spec := downloaded(t, func(*http.Request) bool { return requests.Add(1) > 1 })
	ids := []string{"a", "b", "c"}
	for _, id := range ids {
		r.run(id, spec)
	}
	for _, id := range ids {
		equal(t, "failures", r.await(id, "exited").Failures, 0)
	}
	equal(t, "requests", requests.Load(), 2)
}

func TestAFailedFetchIsTriedAgain(t *testing.T) {
	r := newRig(t)
	var up atomic.Bool
	r.run("a", downloaded(t, func(*http.Request) bool { return up.Load() }))
	o := r.awaitFailure("a")
	equal(t, "state", o.State, "fetching")
	mentions(t, o.Error, "503")
	up.Store(true)
	r.await("a", "exited")
}

func TestAStopInterruptsAFetch(t *testing.T) {
	r := newRig(t)
	asked := make(chan struct{})
	r.run("a", downloaded(t, func(request *http.Request) bool {
		close(asked)
		<-request.Context().Done()
		return false
	}))
	<-asked
	r.want("a", protocol.WantStop)
	equal(t, "failures", r.await("a", "stopped").Failures, 0)
}

func TestFaultsThatShowWhilePreparing(t *testing.T) {
	r := newRig(t, func(c *Config) { c.MinFreeDisk = math.MaxInt64 })
	for id, c := range map[string]struct {
		spoil func(*manifest.Resource)
		want  []string
	}{
		"floor":  {func(s *manifest.Resource) { s.Artifact = r.upload("true") }, []string{"free", "floor is 8.0 EiB", "--min-free-disk"}},
		"digest": {func(s *manifest.Resource) { s.Artifact.SHA256 = "latest" }, []string{`"latest" is not a SHA-256`}},
		"user":   {func(s *manifest.Resource) { s.User = "no-such-user" }, []string{`"no-such-user" does not exist`}},
		"secret": {func(s *manifest.Resource) { s.Secrets = map[string]manifest.Secret{"KEY": {Env: "NOT_SET_HERE"}} }, []string{"KEY", "NOT_SET_HERE"}},
	} {
		spec := service("true")
		c.spoil(&spec)
		r.put(r.assignment(id, spec, protocol.WantPrepare))
		o := r.awaitFailure(id)
		equal(t, "the state of "+id, o.State, "fetching")
		mentions(t, o.Error, c.want...)
	}
}

func TestFaultsThatShowAtTheStart(t *testing.T) {
	r := newRig(t)
	program := func(name string) func(*manifest.Resource) {
		return func(s *manifest.Resource) { s.Command = manifest.Command{Args: []string{name}} }
	}

	for id, c := range map[string]struct {
		spoil func(*manifest.Resource)
		want  string
	}{
		"program": {program("no-such-program"), `"no-such-program" was not found`},
		"file":    {program("./no-such-file"), `"./no-such-file": no such file`},
		"workdir": {func(s *manifest.Resource) { s.Workdir = "nowhere" }, "nowhere does not exist"},
	} {
		spec := service("true")
		c.spoil(&spec)
		r.run(id, spec)
		o := r.awaitFailure(id)
		equal(t, "the state of "+id, o.State, "restarting")
		mentions(t, o.Error, c.want)
	}
}

func TestAPortThatAnotherProgramHasShowsAtOnce(t *testing.T) {
	r := newRig(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	address, spec := listener.Addr().String(), service("true")
	spec.Ports = map[string]manifest.Port{"http": {Port: listener.Addr().(*net.TCPAddr).Port}}
	r.put(r.assignment("a", spec, protocol.WantPrepare))
	o := r.awaitFailure("a")
	equal(t, "the state", o.State, "fetching")
	mentions(t, o.Error, address+" is already in use")

	listener.Close()
	r.await("a", "prepared")
	listener, err = net.Listen("tcp", address)
	must(t, err)
	defer listener.Close()
	r.run("a", spec)
	mentions(t, r.await("a", "restarting").Error, address+" is already in use")
}

func TestASupervisorThatIsNotOneIsNamed(t *testing.T) {
	r := newRig(t, func(c *Config) { c.Supervisor = []string{"false"} })
	r.run("a", job("true"))
	mentions(t, r.await("a", "failed").Error, "supervisor", "false", "exit status 1")
}

func TestOnlyTheLastRetiredInstancesKeepLogsAndArtifacts(t *testing.T) {
	r := newRig(t)
	for i := range 5 {
		id, spec := fmt.Sprint("v", i), job("./run")
		spec.Artifact = r.upload("echo " + id)
		r.run(id, spec)
		r.await(id, "exited")
		r.forget(id)
	}
	r.whileDown(func() { must(t, os.WriteFile(r.path("artifacts", "half-a-download"), nil, 0o600)) })

	equal(t, "output", r.lines(""), []string{"v2", "v3", "v4"})
	for _, folder := range []string{"artifacts", "instances"} {
		entries, err := os.ReadDir(r.path(folder))
		must(t, err)
		equal(t, folder, len(entries), 3)
	}
}
