package dockertest

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
)

const manifestType = "application/vnd.docker.distribution.manifest.v2+json"

// A Registry serves one repository on loopback, where an engine needs no TLS.
type Registry struct {
	// Host is IP:PORT.
	Host string
	// StopSignal is the STOPSIGNAL of the images that are pushed from now on.
	StopSignal string

	t testing.TB
	// name is the repository's, and the value of the label on its images.
	name  string
	login string

	mu sync.Mutex
	// content holds manifests and blobs by digest, and manifests by tag too.
	content  map[string][]byte
	requests []string
	// stalled is held while no layer is served to its end.
	stalled sync.RWMutex
}

// StartRegistry starts one that asks for a login, USER:PASSWORD, unless that is empty.
func StartRegistry(t testing.TB, login string) *Registry {
	r := &Registry{t: t, name: "web", login: login, content: map[string][]byte{}}
	server := httptest.NewServer(http.HandlerFunc(r.serve))
	t.Cleanup(server.Close)
	r.Host = server.Listener.Addr().String()
	return r
}

// Registry is [StartRegistry] for images that leave the engine when the test ends.
func (e *Engine) Registry(login string) *Registry {
	r := StartRegistry(e.t, login)
	r.name = e.Name
	return r
}

// Requests returns each one so far as a method and a kind, such as "GET manifests".
func (r *Registry) Requests() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// Push stores an image like that of [Engine.Image], unknown to the engine, and
// returns its NAME:TAG and its NAME@DIGEST.
func (r *Registry) Push(tag string, files Files) (tagged, digested string) {
	r.t.Helper()
	layer := layer(r.t, files)
	r.mu.Lock()
	defer r.mu.Unlock()
	config := fmt.Appendf(nil, `{"os": "linux", "architecture": %q, "config": {"Labels": {%q: %q}, "StopSignal": %q},
		"rootfs": {"type": "layers", "diff_ids": [%q]}}`,
		runtime.GOARCH, label, r.name, r.StopSignal, r.put(layer))
	r.content[tag] = fmt.Appendf(nil, `{"schemaVersion": 2, "mediaType": %q, "config": %s, "layers": [%s]}`, manifestType,
		r.describe("application/vnd.docker.container.image.v1+json", config), r.describe("application/vnd.docker.image.rootfs.diff.tar", layer))
	name := r.Host + "/" + r.name
	return name + ":" + tag, name + "@" + r.put(r.content[tag])
}

// Stall holds the second half of each layer back, until resume is called or the test ends.
func (r *Registry) Stall() (resume func()) {
	r.stalled.Lock()
	resume = sync.OnceFunc(r.stalled.Unlock)
	r.t.Cleanup(resume)
	return resume
}

func (r *Registry) put(content []byte) string {
	r.content[digest(content)] = content
	return digest(content)
}

func (r *Registry) describe(mediaType string, content []byte) string {
	return fmt.Sprintf(`{"mediaType": %q, "size": %d, "digest": %q}`, mediaType, len(content), r.put(content))
}

func digest(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

func (r *Registry) serve(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	r.requests = append(r.requests, request.Method+" "+path.Base(path.Dir(request.URL.Path)))
	content, found := r.content[path.Base(request.URL.Path)]
	r.mu.Unlock()
	w.Header().Set("Docker-Distribution-Api-Version", "registry/2.0")
	refuse := func(status int, code, message string) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"errors": [{"code": %q, "message": %q}]}`, code, message)
	}
	switch user, password, _ := request.BasicAuth(); {
	case r.login != "" && user+":"+password != r.login:
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		refuse(http.StatusUnauthorized, "UNAUTHORIZED", "authentication required")
	case request.URL.Path == "/v2/":
	case !found:
		refuse(http.StatusNotFound, "MANIFEST_UNKNOWN", "manifest unknown")
	default:
		w.Header().Set("Content-Type", manifestType)
		w.Header().Set("Docker-Content-Digest", digest(content))
		w.Header().Set("Content-Length", strconv.Itoa(len(content)))
		half := len(content) / 2
		_, _ = w.Write(content[:half]) // An engine that hangs up is not the registry's concern.
		if layer := content[0] != '{'; layer {
			r.stalled.RLock()
			defer r.stalled.RUnlock()
		}
		_, _ = w.Write(content[half:])
	}
}
