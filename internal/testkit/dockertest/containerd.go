package dockertest

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/distribution/reference"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client/pkg/versions"
)

// A Containerd is a fake of how an engine with the containerd image store answers
// about images, after moby's daemon/containerd. Like Podman, it has no route that
// asks a registry.
type Containerd struct {
	// URL is the engine's address.
	URL string

	t          testing.TB
	apiVersion string

	mu sync.Mutex
	// ids holds the image that each name stands for. An image with no name is gone.
	ids map[string]string
	// pulledFrom holds the repository of each image that was pulled, by id.
	pulledFrom map[string]string
}

// StartContainerd starts a fake that speaks this version of the API.
func StartContainerd(t testing.TB, apiVersion string) *Containerd {
	c := &Containerd{t: t, apiVersion: apiVersion, ids: map[string]string{}, pulledFrom: map[string]string{}}
	server := httptest.NewServer(http.HandlerFunc(c.serve))
	t.Cleanup(server.Close)
	c.URL = "tcp://" + server.Listener.Addr().String()
	return c
}

// Build moves a tag to a new image, as a classic build or a load does, and returns its id.
func (c *Containerd) Build(tag string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	id := digest([]byte(rand.Text()))
	c.ids[familiar(tag)] = id
	return id
}

// Pull gives a name to the image NAME@DIGEST, as `docker pull` does.
func (c *Containerd) Pull(name, digested string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pull(name, digested)
}

func (c *Containerd) pull(name, digested string) {
	_, id, _ := strings.Cut(digested, "@")
	c.ids[familiar(name)], c.pulledFrom[id] = id, repository(name).Name()
}

// Has reports whether a name or an id finds an image.
func (c *Containerd) Has(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.find(name) != ""
}

// find returns an id, or "". NAME@DIGEST also finds an image through any tag of NAME.
func (c *Containerd) find(wanted string) string {
	for name, id := range c.ids {
		if slices.Contains([]string{name, id, madeUpDigest(name, id)}, familiar(wanted)) {
			return id
		}
	}
	return ""
}

func (c *Containerd) serve(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w.Header().Set("Api-Version", c.apiVersion)
	w.Header().Set("Content-Type", "application/json")
	_, path, _ := strings.Cut(r.URL.Path, "/images/")
	name := strings.TrimSuffix(strings.TrimSuffix(path, "/json"), "/tag")
	var answer any
	switch id := c.find(name); {
	case r.URL.Path == "/_ping":
	case path == "create":
		digested := r.FormValue("fromImage") + "@" + r.FormValue("tag")
		c.pull(digested, digested)
		answer = map[string]string{"status": "Pull complete"}
	case id == "":
		w.WriteHeader(http.StatusNotFound)
		answer = map[string]string{"message": "not found"}
	case r.Method == http.MethodGet:
		answer = c.inspect(id)
	case r.Method == http.MethodPost:
		c.ids[familiar(r.FormValue("repo")+":"+r.FormValue("tag"))] = id
	case r.Method == http.MethodDelete:
		maps.DeleteFunc(c.ids, func(other, id string) bool {
			return other == familiar(name) || madeUpDigest(other, id) == familiar(name)
		})
	}
	if err := json.NewEncoder(w).Encode(answer); err != nil {
		c.t.Log(err)
	}
}

func (c *Containerd) inspect(id string) image.InspectResponse {
	found := image.InspectResponse{ID: id}
	for name, target := range c.ids {
		if target == id {
			found.RepoTags, found.RepoDigests = append(found.RepoTags, name), append(found.RepoDigests, madeUpDigest(name, id))
		}
	}
	if from := c.pulledFrom[id]; from != "" && versions.GreaterThanOrEqualTo(c.apiVersion, "1.53") {
		found.Identity = &image.Identity{Pull: []image.PullIdentity{{Repository: from}}}
	}
	return found
}

func madeUpDigest(name, id string) string { return reference.FamiliarName(repository(name)) + "@" + id }

// repository panics on what is no image's name.
func repository(name string) reference.Named {
	ref, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		panic(err)
	}
	return reference.TrimNamed(ref)
}

// familiar returns the short spelling of a name, and an id as it is.
func familiar(name string) string {
	if ref, err := reference.ParseAnyReference(name); err == nil {
		return reference.FamiliarString(ref)
	}
	return name
}
