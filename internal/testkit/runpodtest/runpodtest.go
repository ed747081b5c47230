// Package runpodtest is a stand-in for RunPod, on loopback, for tests.
//
// It serves the serverless routes of REST v2 and the two health routes, keeps a
// log of its calls, and fails on cue. Where RunPod's OpenAPI file is at hand, every
// request and answer of v2 is held against it, and a mismatch fails the test.
package runpodtest

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Key is the one API key that a [Server] accepts.
const Key = "rpa_key_of_the_fake"

// The routes, as they stand in a [Call] and a [Fault].
const (
	List    = "GET /v2/serverless"
	Create  = "POST /v2/serverless"
	Get     = "GET /v2/serverless/{id}"
	Patch   = "PATCH /v2/serverless/{id}"
	Delete  = "DELETE /v2/serverless/{id}"
	Workers = "GET /v2/serverless/{id}/workers"
	Health  = "GET /queue/{id}/health"
	Ping    = "GET /balancer/{id}/{path...}"
)

// A Server is one RunPod account. Its methods may be called at any time.
type Server struct {
	// API, QueueURL and BalancerURL are the base URLs. The last two hold {id}.
	API, QueueURL, BalancerURL string

	t      testing.TB
	spec   *spec
	closed chan struct{}

	mu        sync.Mutex
	endpoints []*Endpoint // oldest first
	unlisted  []string
	made      int
	cancelled int
	calls     []Call
	faults    []*Fault
}

// A Call is a request that reached the server.
type Call struct {
	Route string
	// Name is that of the endpoint concerned, if there is one.
	Name string
	Body string
}

// Start starts a server that ends with the test.
func Start(t testing.TB) *Server {
	t.Helper()
	spec, err := loadSpec()
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{t: t, spec: spec, closed: make(chan struct{})}
	mux := http.NewServeMux()
	for route, handle := range map[string]handler{
		List: s.list, Create: s.create, Get: s.get, Patch: s.patch, Delete: s.delete, Workers: s.workers, Health: s.health, Ping: s.ping,
	} {
		mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, handle) })
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("RunPod has no route %s %s", r.Method, r.URL)
		w.WriteHeader(http.StatusNotImplemented)
	})
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		close(s.closed)
		server.Close()
	})
	s.API, s.QueueURL, s.BalancerURL = server.URL+"/v2", server.URL+"/queue/{id}", server.URL+"/balancer/{id}"
	return s
}

// Settings returns the variables that point a host at s.
func (s *Server) Settings() map[string]string {
	return map[string]string{
		"DROVER_RUNPOD_KEY": Key, "DROVER_RUNPOD_API": s.API, "DROVER_RUNPOD_QUEUE_URL": s.QueueURL, "DROVER_RUNPOD_BALANCER_URL": s.BalancerURL,
	}
}

// Calls returns the calls so far on these routes.
func (s *Server) Calls(routes ...string) []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.calls), func(c Call) bool { return !slices.Contains(routes, c.Route) })
}

// TakeWrites empties the log, and returns its writes as "METHOD NAME", sorted. That
// of a PATCH is followed by its body.
func (s *Server) TakeWrites() (writes []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.calls {
		switch method, _, _ := strings.Cut(c.Route, " "); c.Route {
		case Create, Delete:
			writes = append(writes, method+" "+c.Name)
		case Patch:
			writes = append(writes, method+" "+c.Name+" "+c.Body)
		}
	}
	s.calls = nil
	slices.Sort(writes)
	return writes
}

// A handler runs under the server's lock. If the route has an id, e is its endpoint.
type handler func(r *http.Request, e *Endpoint, body []byte) answer

type answer struct {
	status int
	body   []byte
}

func reply[T any](status int, value T) answer {
	body, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return answer{status, body}
}

func problem(status int, detail string, causes ...string) answer {
	return reply(status, struct {
		Title  string   `json:"title"`
		Status int      `json:"status"`
		Detail string   `json:"detail"`
		Errors []string `json:"errors,omitempty"`
	}{http.StatusText(status), status, detail, causes})
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, handle handler) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // The caller has died.
	}
	fault := s.note(r, bytes.TrimSpace(body))
	var a answer
	if fault.Status == 0 && !fault.Drop || fault.Late {
		a = s.carryOut(r, body, handle)
	}
	if fault.Status != 0 {
		a = problem(fault.Status, fault.Detail)
	}
	if fault.Hang {
		select {
		case <-r.Context().Done():
		case <-s.closed:
		}
	}
	if fault.Drop {
		panic(http.ErrAbortHandler)
	}

	if err := s.spec.checkAnswer(r.Pattern, a); err != nil {
		s.t.Errorf("the fake's answer to %s is not RunPod's: %v", r.Pattern, err)
	}
	if w.Header().Set("Content-Type", "application/json"); a.status >= http.StatusBadRequest {
		w.Header().Set("Content-Type", "application/problem+json")
	}
	if fault.RetryAfter != "" {
		w.Header().Set("Retry-After", fault.RetryAfter)
	}
	w.WriteHeader(a.status)
	_, _ = w.Write(a.body) // A caller that has gone misses nothing.
}

func (s *Server) carryOut(r *http.Request, body []byte, handle handler) answer {
	if r.Header.Get("Authorization") != "Bearer "+Key {
		// Quoting the key is what a careless server would do.
		return problem(http.StatusUnauthorized, "invalid token: "+r.Header.Get("Authorization"))
	}
	if err := s.spec.checkRequest(r.Pattern, body); err != nil {
		s.t.Errorf("RunPod would refuse %s %s: %v", r.Pattern, body, err)
		return problem(http.StatusUnprocessableEntity, "validation failed", err.Error())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.find(r.PathValue("id"))
	if e == nil && r.PathValue("id") != "" {
		return problem(http.StatusNotFound, "endpoint not found")
	}
	return handle(r, e, body)
}
