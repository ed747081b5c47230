package docker

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/host/ledger"
	"github.com/drover-fleet/drover/internal/testkit/dockertest"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// A modernHost has a fake of an engine with the containerd image store.
type modernHost struct {
	*host
	*Driver
	store *dockertest.Containerd
}

func newModernHost(t *testing.T, apiVersion string) modernHost {
	store := dockertest.StartContainerd(t, apiVersion)
	h := modernHost{host: &host{t: t, config: Config{Dir: t.TempDir(), Host: "h1", Engine: store.URL}}, store: store}
	return h.reopened()
}

func (h modernHost) reopened() modernHost {
	d, err := Open(h.host.config)
	h.must(err)
	h.t.Cleanup(func() { d.Close() })
	// No test leaves the machine. Any other registry answers as Docker Hub does about an unknown name.
	d.registries = roundTripper(func(r *http.Request) (*http.Response, error) {
		if r.URL.Hostname() == "127.0.0.1" {
			return http.DefaultTransport.RoundTrip(r)
		}
		if r.URL.Scheme != "https" {
			h.t.Errorf("%s was asked in the clear", r.URL)
		}
		answer := httptest.NewRecorder()
		answer.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		if answer.WriteHeader(http.StatusUnauthorized); strings.HasPrefix(r.URL.Host, "10.") {
			return nil, http.ErrSchemeMismatch
		}
		return answer.Result(), nil
	})
	h.Driver = d
	return h
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (h modernHost) prepare(id, image string) string {
	h.t.Helper()
	prepared, err := h.Prepare(h.t.Context(), id, manifest.Resource{Image: image}, func(string) {})
	h.must(err)
	return prepared
}

func (h modernHost) remove(id string) {
	h.t.Helper()
	h.must(h.Remove(h.t.Context(), id))
}

func TestARebuildLeavesTheImagesThatARollbackNeeds(t *testing.T) {
	t.Parallel()
	h := newModernHost(t, "1.53")
	var builds []string
	for n := range 5 {
		builds = append(builds, h.store.Build("shop:dev"))
		id := fmt.Sprint("web-", n)
		if got := h.prepare(id, "shop:dev"); got != builds[n] {
			t.Fatalf("Prepare = %q, want the build %q", got, builds[n])
		}
		if h = h.reopened(); n > 0 {
			h.remove(id)
		}
	}
	// The first has an instance, and the last two are spare.
	for n, want := range []bool{true, false, false, true, true} {
		if got := h.store.Has(builds[n]); got != want {
			t.Errorf("build %d is here: %t", n, got)
		}
	}
}

func TestMadeUpDigestsDoNotMakeABuildAPull(t *testing.T) {
	t.Parallel()
	for _, apiVersion := range []string{"1.47", "1.52", "1.53"} {
		h, registry := newModernHost(t, apiVersion), dockertest.StartRegistry(t, "")
		tag, old := registry.Push("1", version(1))
		_, pushed := registry.Push("1", version(2))
		resolves := func(image, want string) {
			t.Helper()
			if got, err := h.Resolve(t.Context(), manifest.Resource{Image: image}); got != want || err != nil {
				t.Errorf("API %s: %s is %q, %v; want %q", apiVersion, image, got, err, want)
			}
		}
		h.store.Pull(tag, old)
		resolves(tag, pushed)
		resolves(tag, h.store.Build(tag))
		resolves("shop:dev", h.store.Build("shop:dev"))
	}
}

func TestARegistryThatRefusesDoesNotMakeAPullABuild(t *testing.T) {
	t.Parallel()
	h := newModernHost(t, "1.52")
	tag, digest := dockertest.StartRegistry(t, "ci:secret").Push("1", nil)
	h.store.Pull(tag, digest)
	_, err := h.Resolve(t.Context(), manifest.Resource{Image: tag})
	wantError(t, err, "401")
}

func TestPruningTakesNobodysTagWithIt(t *testing.T) {
	t.Parallel()
	h, registry := newModernHost(t, "1.53"), dockertest.StartRegistry(t, "")
	var digests []string
	var theirs string
	for n := range 2 + spareImages {
		tag, digest := registry.Push(fmt.Sprint(n), version(n))
		digests = append(digests, h.prepare("web-1", tag))
		if n == 0 {
			theirs = tag
			h.store.Pull(tag, digest)
		}
		h.remove("web-1")
	}
	if !h.store.Has(theirs) || h.store.Has(digests[1]) {
		t.Errorf("their tag is here: %t, and the image that nobody wants: %t", h.store.Has(theirs), h.store.Has(digests[1]))
	}
	if slices.Contains(registry.Requests(), "GET manifests") {
		t.Errorf("a tag was looked up with a GET, which Docker Hub counts: %q", registry.Requests())
	}
}

func TestThePullsOfTheLastReleaseAreStillPruned(t *testing.T) {
	t.Parallel()
	h := newModernHost(t, "1.53")
	stored, _, err := ledger.Open[time.Time](filepath.Join(h.host.config.Dir, "images"))
	h.must(err)
	var images []string
	for n := range 1 + spareImages {
		image := fmt.Sprintf("shop@sha256:%064d", n)
		images = append(images, image)
		h.store.Pull(image, image)
		h.must(stored.Save(image, time.Unix(int64(n), 0)))
	}
	h.reopened().remove("web-1")
	for n, image := range images {
		if got := h.store.Has(image); got != (n > 0) {
			t.Errorf("image %d is here: %t", n, got)
		}
	}
}

func TestOneBuildWithTwoIDsIsExplained(t *testing.T) {
	t.Parallel()
	h := newModernHost(t, "1.53")
	here, there := h.store.Build("shop:dev"), fmt.Sprintf("sha256:%064d", 7)
	_, err := h.Prepare(t.Context(), "web-1", manifest.Resource{Image: "shop:dev", Digest: there}, func(string) {})
	wantError(t, err, here[:19], there[:19], "image stores differ")
}

func TestAPrivateAddressIsNotAskedInTheClear(t *testing.T) {
	t.Parallel()
	_, err := newModernHost(t, "1.53").Resolve(t.Context(), manifest.Resource{Image: "10.0.0.5:5000/shop:1"})
	wantError(t, err, "in the clear")
}

func TestTheDockerConfigIsReadAsTheCLIReadsIt(t *testing.T) {
	const login = "ci:secret"
	h, registry, dir := newModernHost(t, "1.53"), dockertest.StartRegistry(t, login), t.TempDir()
	private, _ := registry.Push("1", nil)
	public, _ := dockertest.StartRegistry(t, "").Push("1", nil)
	t.Setenv("DOCKER_CONFIG", dir)
	t.Setenv("PATH", dir)
	for helper, script := range map[string]string{
		"named": `echo '{"Username": "ci", "Secret": "secret"}'`, "": "exit 1", "secretservice": "exit 1", "pass": "exit 1",
	} {
		h.must(os.WriteFile(filepath.Join(dir, "docker-credential-"+helper), []byte("#!/bin/sh\n"+script), 0o700))
	}
	auth := base64.StdEncoding.EncodeToString([]byte(login))
	for config, image := range map[string]string{
		fmt.Sprintf(`{"auths": {"https://%s/v1/": {"auth": %q}}}`, registry.Host, auth): private,
		fmt.Sprintf(`{"credHelpers": {%q: "named"}}`, registry.Host):                    private,

		`{"credsStore": "named"}`: private, `{"credsStore": "missing"}`: public, `{}`: public,
	} {
		h.must(os.WriteFile(filepath.Join(dir, "config.json"), []byte(config), 0o600))
		if _, err := h.Resolve(t.Context(), manifest.Resource{Image: image}); err != nil {
			t.Errorf("with %s: %v", config, err)
		}
	}
}
