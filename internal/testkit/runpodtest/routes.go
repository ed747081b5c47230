package runpodtest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// pageSize is small so that every test pages.
const pageSize = 2

func (s *Server) list(r *http.Request, _ *Endpoint, _ []byte) answer {
	var page struct {
		Endpoints  []*Endpoint `json:"endpoints"`
		Pagination struct {
			NextCursor  string `json:"nextCursor,omitempty"`
			HasNextPage bool   `json:"hasNextPage"`
		} `json:"pagination"`
	}
	// A cursor is opaque, and need not be fit for a URL as it is.
	const prefix = "after+/&="
	after := strings.TrimPrefix(r.URL.Query().Get("cursor"), prefix)
	page.Endpoints = []*Endpoint{}
	for _, e := range s.endpoints {
		if e.ID > after && !slices.Contains(s.unlisted, e.Name) {
			page.Endpoints = append(page.Endpoints, e)
		}
	}
	if len(page.Endpoints) > pageSize {
		page.Endpoints = page.Endpoints[:pageSize]
		page.Pagination.NextCursor, page.Pagination.HasNextPage = prefix+page.Endpoints[pageSize-1].ID, true
	}
	return reply(http.StatusOK, page)
}

func (s *Server) create(_ *http.Request, _ *Endpoint, body []byte) answer {
	e := s.blank()
	if refusal := e.write(body); refusal != nil {
		return *refusal
	}
	s.endpoints = append(s.endpoints, e)
	return reply(http.StatusCreated, e)
}

func (s *Server) get(_ *http.Request, e *Endpoint, _ []byte) answer { return reply(http.StatusOK, e) }

func (s *Server) patch(_ *http.Request, e *Endpoint, body []byte) answer {
	if refusal := e.write(body); refusal != nil {
		return *refusal
	}
	return reply(http.StatusOK, e)
}

func (s *Server) delete(_ *http.Request, e *Endpoint, _ []byte) answer {
	s.cancelled += e.Queued + e.Running
	s.endpoints = slices.DeleteFunc(s.endpoints, func(other *Endpoint) bool { return other == e })
	return answer{status: http.StatusNoContent}
}

type worker struct {
	ID       string `json:"id"`
	Status   string `json:"status"`
	IsStale  bool   `json:"isStale"`
	GPUCount int    `json:"gpuCount"`
}

// crew returns the workers that e has now, and how many are in each state.
func (e *Endpoint) crew() (workers []worker, summary map[string]int) {
	workers, summary = []worker{}, map[string]int{"running": 0, "idle": 0, "initializing": 0, "throttled": 0, "unhealthy": 0}
	add := func(status string, stale bool) {
		workers = append(workers, worker{ID: fmt.Sprint("w", len(workers)), Status: status, IsStale: stale})
		summary[strings.ToLower(status)]++
	}
	for range e.Running {
		add("RUNNING", false)
	}
	if e.WorkerStatus != "" {
		add(e.WorkerStatus, false)
	}
	for e.WorkerStatus == "" && len(workers) < e.Workers.Min {
		if e.LifecycleOnly {
			add("RUNNING", false)
		} else {
			add("IDLE", false)
		}
	}
	if e.Stale {
		add("IDLE", true)
	}
	return workers, summary
}

func (s *Server) workers(_ *http.Request, e *Endpoint, _ []byte) answer {
	workers, summary := e.crew()
	summary["total"] = len(workers)
	return reply(http.StatusOK, struct {
		Workers []worker       `json:"workers"`
		Summary map[string]int `json:"summary"`
	}{workers, summary})
}

func (s *Server) health(_ *http.Request, e *Endpoint, _ []byte) answer {
	if e.Type != "QUEUE" {
		return problem(http.StatusNotFound, "the endpoint has no queue")
	}
	_, summary := e.crew()
	health := map[string]map[string]int{"workers": summary}
	if !e.Uncounted {
		health["jobs"] = map[string]int{"inQueue": e.Queued, "inProgress": e.Running, "completed": 7, "failed": 0, "retried": 0}
	}
	return reply(http.StatusOK, health)
}

func (s *Server) ping(r *http.Request, e *Endpoint, _ []byte) answer {
	// A request goes to the workers' PORT, and their health path is on PORT_HEALTH.
	elsewhere := cmp.Or(e.Env["PORT"], "80") != cmp.Or(e.Env["PORT_HEALTH"], "80")
	if e.Type != "LOAD_BALANCER" || elsewhere || "/"+r.PathValue("path") != cmp.Or(e.Env["HEALTH_CHECK_PATH"], "/ping") {
		return problem(http.StatusNotFound, "no such path")
	}
	return answer{status: cmp.Or(e.PingStatus, http.StatusOK)}
}
