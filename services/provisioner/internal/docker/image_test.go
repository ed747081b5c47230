package docker

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/client"

	"github.com/drover-fleet/drover/internal/testkit/dockertest"
	"github.com/drover-fleet/drover/pkg/manifest"
)

func version(v any) dockertest.Files { return dockertest.Files{"/version": fmt.Appendln(nil, v)} }

func (h *host) has(image string) bool {
	h.t.Helper()
	_, err := h.engine.ImageInspect(h.t.Context(), image)
	h.must(unlessGone(err))
	return err == nil
}

func TestATagThatMovesChangesNoInstance(t *testing.T) {
	t.Parallel()
	engine := dockertest.Connect(t)
	registry := engine.Registry("")
	// The engine reports no progress for a layer that it has, or that comes at once.
	own := version(1)
	own["/unique"] = []byte(engine.Name)
	tag, first := registry.Push("latest", own)
	resume := registry.Stall()
	h := newHost(t, engine, strings.TrimSuffix(tag, ":latest"))
	d := h.Open().(*Driver)
	if got, err := d.Resolve(t.Context(), h.Spec); got != first || err != nil || h.has(first) {
		t.Fatalf("Resolve = %q, %v; want %q and no pull", got, err, first)
	}

	_, second := registry.Push("latest", version(2))
	fixed := h.StageOn(t, d, "web-1", "show=/version")
	fixed.Instance.Spec.Digest = first
	var progress []string
	note := func(text string) {
		if progress = append(progress, text); strings.Contains(text, " of ") {
			resume()
		}
	}
	if got, err := d.Prepare(t.Context(), "web-1", fixed.Instance.Spec, note); got != first || err != nil {
		t.Fatalf("Prepare = %q, %v; want %q", got, err, first)
	}
	if len(progress) < 2 || !strings.Contains(progress[len(progress)-1], " of ") || h.has(tag) {
		t.Errorf("the progress was %q, and the tag is here: %t", progress, h.has(tag))
	}
	fixed.WantExit(fixed.Start(1), 0)
	fixed.WantLines("1")

	// With no digest, the tag counts as it was when the instance was prepared, even
	// if the image has to be fetched again.
	loose := h.StageOn(t, d, "web-2", "show=/version")
	if got, err := loose.Prepare(); got != second || err != nil {
		t.Fatalf("Prepare = %q, %v; want %q", got, err, second)
	}
	registry.Push("latest", version(3))
	_, err := engine.ImageRemove(t.Context(), second, client.ImageRemoveOptions{})
	h.must(err)
	loose.WantExit(loose.Start(2), 0)
	loose.WantLines("2")
}

func TestALocalImageNeedsNoRegistry(t *testing.T) {
	h := localHost(t, version(1))
	s := h.Stage(t, "show=/version")
	first, err := s.Prepare()
	h.must(err)
	h.engine.Image("web", version(2))
	if second, err := s.Driver.(*Driver).Resolve(t.Context(), h.Spec); err != nil || second == first || !strings.HasPrefix(second, "sha256:") {
		t.Errorf("Resolve = %q, %v after a new build of %q", second, err, first)
	}
	s.WantExit(s.Start(2), 0)
	s.WantLines("1")
}

func TestAMissingImageNamesItsCause(t *testing.T) {
	t.Parallel()
	engine := dockertest.Connect(t)
	registry := engine.Registry("")
	name, zeros := registry.Host+"/web", "sha256:"+strings.Repeat("0", 64)
	d := newHost(t, engine, "").Open()
	for cause, spec := range map[string]manifest.Resource{
		"could not be found at " + registry.Host: {Image: name + ":1"},
		"pulling " + name:                        {Image: name + "@" + zeros},
		"docker.pull is never":                   {Image: name, Docker: manifest.Docker{Pull: manifest.PullNever}},
		"push it, or load it there":              {Image: name, Digest: zeros},
	} {
		_, err := d.Prepare(t.Context(), "web-1", spec, func(string) {})
		wantError(t, err, cause, name)
	}
}

func TestRegistryCredentials(t *testing.T) {
	engine := dockertest.Connect(t)
	const login = "ci:pass:word"
	registry := engine.Registry(login)
	tag, digest := registry.Push("1", version(1))
	config := t.TempDir()
	t.Setenv("DOCKER_CONFIG", config)
	h := newHost(t, engine, tag)
	s := h.Stage(t)
	_, err := s.Prepare()
	wantError(t, err, tag, "credentials")

	s.Instance.Spec.Docker.Credentials = manifest.Secret{Env: "TEST_LOGIN"}
	for value, cause := range map[string]string{"swordfish": "USER:PASSWORD", "ci:swordfish": "unauthorized"} {
		t.Setenv("TEST_LOGIN", value)
		_, err = s.Prepare()
		if wantError(t, err, cause); strings.Contains(fmt.Sprint(err), "swordfish") {
			t.Errorf("the error shows the secret: %v", err)
		}
	}
	t.Setenv("TEST_LOGIN", login)
	_, err = s.Prepare()
	h.must(err)

	// A copy on the host does not stand in for a registry that refuses.
	h.must(func() error {
		_, err := engine.ImageTag(t.Context(), client.ImageTagOptions{Source: digest, Target: tag})
		return err
	}())
	s.Instance.Spec = h.Spec
	_, err = s.Prepare()
	wantError(t, err, "credentials")

	auths := fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, registry.Host, base64.StdEncoding.EncodeToString([]byte(login)))
	h.must(os.WriteFile(filepath.Join(config, "config.json"), auths, 0o600))
	_, digest = registry.Push("1", version(2))
	if got, err := s.Prepare(); got != digest || err != nil {
		t.Errorf("Prepare = %q, %v; want %q", got, err, digest)
	}
}

func TestPruningKeepsWhatIsNeededOrNotOurs(t *testing.T) {
	t.Parallel()
	engine := dockertest.Connect(t)
	registry, h := engine.Registry(""), newHost(t, engine, "")
	const theirs, tagged, prepared, pruned, count = 0, 1, 2, 3, 6
	var images []string
	for n := range count {
		tag, digest := registry.Push("latest", version(fmt.Sprint(engine.Name, n)))
		images = append(images, digest)
		if n == theirs {
			pull, err := engine.ImagePull(t.Context(), digest, client.ImagePullOptions{})
			h.must(err)
			h.must(pull.Wait(t.Context()))
		}
		d, id := h.Open(), fmt.Sprint("web-", n)
		_, err := d.Prepare(t.Context(), id, manifest.Resource{Image: tag}, func(string) {})
		h.must(err)
		if n == tagged {
			_, err := engine.ImageTag(t.Context(), client.ImageTagOptions{Source: digest, Target: engine.Name + "/kept"})
			h.must(err)
		}
		if n != prepared {
			h.must(d.Remove(t.Context(), id))
		}
	}
	images[tagged] = engine.Name + "/kept"
	for n, image := range images {
		if got := h.has(image); got != (n != pruned) {
			t.Errorf("image %d is here: %t", n, got)
		}
	}
}

func TestProgressSumsLayers(t *testing.T) {
	t.Parallel()
	layers := downloads{}
	for _, message := range []jsonstream.Message{
		{ID: "a", Status: "Downloading", Progress: &jsonstream.Progress{Current: 10, Total: 1024}},
		{ID: "b", Status: "Downloading", Progress: &jsonstream.Progress{Current: 1024, Total: 3072}},
		{ID: "a", Status: "Download complete"},
		{ID: "a", Status: "Extracting", Progress: &jsonstream.Progress{Current: 1, Total: 1024}},
	} {
		layers.note(message)
	}
	if got := layers.String(); got != "2.0 KiB of 4.0 KiB" {
		t.Errorf("got %q", got)
	}
}
