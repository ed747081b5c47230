package runpodtest

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// An Endpoint is what v2 shows of one, and what a test can make of it.
type Endpoint struct {
	ID        string    `json:"id"`
	Type      string    `json:"type"`
	CreatedAt time.Time `json:"createdAt"`
	Settings

	// Queued and Running count its jobs, or a load balancer's requests.
	Queued, Running int `json:"-"`
	// Uncounted leaves the jobs out of its health.
	Uncounted bool `json:"-"`
	// WorkerStatus, such as INITIALIZING, gives it a worker in that state in place of
	// its ready ones. Stale adds a ready one from before the last change.
	WorkerStatus string `json:"-"`
	Stale        bool   `json:"-"`
	// LifecycleOnly shows its idle workers as running, as RunPod does with no view of a queue.
	LifecycleOnly bool `json:"-"`
	// PingStatus, if set, is how a load balancer's workers answer on their health path.
	PingStatus int `json:"-"`
}

// Settings are the fields of an endpoint that a PATCH can change.
type Settings struct {
	Name     string            `json:"name"`
	Image    string            `json:"image"`
	Args     string            `json:"args"`
	Disk     int               `json:"disk"`
	Ports    []string          `json:"ports"`
	Env      map[string]string `json:"env"`
	Registry *string           `json:"registry"`

	GPU *GPU  `json:"gpu"`
	CPU []CPU `json:"cpu,omitempty"`

	Workers struct {
		Min         int `json:"min"`
		Max         int `json:"max"`
		IdleTimeout int `json:"idleTimeout,omitempty"`
	} `json:"workers"`
	Scaling        Scaling  `json:"scaling"`
	DataCenterIDs  []string `json:"dataCenterIds"`
	NetworkVolumes []string `json:"networkVolumes"`
	Timeout        int      `json:"timeout"`
	FlashBoot      string   `json:"flashboot"`
}

// GPU is an endpoint's choice of GPUs.
type GPU struct {
	Pools               []string `json:"pools"`
	ExcludedTypes       []string `json:"excludedTypes,omitempty"`
	Count               int      `json:"count"`
	AllowedCUDAVersions []string `json:"allowedCudaVersions"`
	MinCUDAVersion      *string  `json:"minCudaVersion"`
}

// A CPU is a machine that a worker may have.
type CPU struct {
	ID        string `json:"id"`
	VCPUCount int    `json:"vcpuCount"`
	Memory    int    `json:"memory"`
}

// Scaling is an endpoint's autoscaling signal.
type Scaling struct {
	Type         string  `json:"type"`
	QueueDelay   float64 `json:"queueDelay,omitempty"`
	RequestCount int     `json:"requestCount,omitempty"`
}

// blank returns an endpoint with RunPod's defaults and an id of its own.
func (s *Server) blank() *Endpoint {
	s.made++
	e := &Endpoint{ID: fmt.Sprintf("ep%012d", s.made), CreatedAt: time.Now().UTC(), Settings: Settings{
		Disk: 10, Ports: []string{}, Env: map[string]string{}, DataCenterIDs: []string{}, NetworkVolumes: []string{}, Timeout: 300000, FlashBoot: "OFF",
	}}
	e.Workers.Max = 3
	return e
}

func (s *Server) find(id string) *Endpoint {
	if i := slices.IndexFunc(s.endpoints, func(e *Endpoint) bool { return e.ID == id }); i >= 0 {
		return s.endpoints[i]
	}
	return nil
}

// Add makes an endpoint as somebody else would, and returns its id.
func (s *Server) Add(name string, env map[string]string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.blank()
	e.Name, e.Type, e.Image, e.Scaling = name, "QUEUE", "theirs:1", Scaling{Type: "QUEUE_DELAY", QueueDelay: 4}
	e.CPU = []CPU{{ID: "cpu3c", VCPUCount: 2, Memory: 4}}
	maps.Copy(e.Env, env)
	s.endpoints = append(s.endpoints, e)
	return e.ID
}

// Edit changes an endpoint behind its owner's back. It must not write into a map or a list.
func (s *Server) Edit(id string, edit func(*Endpoint)) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.find(id); e != nil {
		edit(e)
	} else {
		s.t.Errorf("there is no endpoint %q to edit", id)
	}
}

// Unlist keeps the endpoints of this name out of the list, like ones that are slow to appear.
func (s *Server) Unlist(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unlisted = append(s.unlisted, name)
}

// Remove deletes an endpoint behind its owner's back.
func (s *Server) Remove(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endpoints = slices.DeleteFunc(s.endpoints, func(e *Endpoint) bool { return e.ID == id })
}

// Endpoints returns those with one of these names, or else all, oldest first.
func (s *Server) Endpoints(names ...string) (all []Endpoint) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.endpoints {
		if len(names) == 0 || slices.Contains(names, e.Name) {
			all = append(all, *e)
		}
	}
	return all
}

// URL returns where an endpoint takes its work.
func (s *Server) URL(e Endpoint) string {
	if e.Type == "QUEUE" {
		return strings.Replace(s.QueueURL, "{id}", e.ID, 1)
	}
	return strings.Replace(s.BalancerURL, "{id}", e.ID, 1)
}

// Cancelled counts the jobs that a DELETE has cut.
func (s *Server) Cancelled() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cancelled
}
