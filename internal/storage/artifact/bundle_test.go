package artifact

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/drover-fleet/drover/pkg/manifest"
)

var scripts = map[string]string{"create": "echo made\n", "observe": "echo seen\n", "destroy": "echo gone\n", "lib/zones": "a\r\n"}

func server() manifest.Resource {
	return manifest.Resource{
		Script: &manifest.Script{Create: "create", Observe: "observe", Destroy: "destroy", Files: []string{"lib"}},
		Env:    map[string]string{"SIZE": "small"}, Secrets: map[string]manifest.Secret{"KEY": {Env: "CLOUD_KEY"}},
	}
}

// freeze bundles scripts with some of them changed.
func freeze(t *testing.T, changed map[string]string) (_ *Packed, digest string) {
	t.Helper()
	files := maps.Clone(scripts)
	maps.Copy(files, changed)
	packed, digest, err := Freeze(folder(t, files), server())
	must(t, err)
	t.Cleanup(func() { packed.Close() })
	return packed, digest
}

func TestABundleThawsAsItWasFrozen(t *testing.T) {
	packed, _ := freeze(t, nil)
	archive, err := io.ReadAll(io.NewSectionReader(packed.file, 0, MaxBundle))
	must(t, err)
	got, err := Thaw(archive)
	must(t, err)
	want := []File{
		{"create", true, "echo made\n"},
		{"destroy", true, "echo gone\n"},
		{variablesFile, false, "{\n  \"env\": {\n    \"SIZE\": \"small\"\n  },\n  \"secrets\": {\n    \"KEY\": {\n      \"env\": \"CLOUD_KEY\"\n    }\n  }\n}\n"},
		{"lib/zones", false, "a\r\n"},
		{"observe", true, "echo seen\n"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func TestWhatChangesABundle(t *testing.T) {
	was, wasDigest := freeze(t, nil)
	for _, tt := range []struct {
		name, content          string
		sameBundle, sameDigest bool
	}{
		{"notes", "not named", true, true},
		{"create", "\ufeffecho made\r\n", true, true},
		{"observe", "echo mended\n", false, true},
		{"destroy", "echo mended\n", false, true},
		{"create", "echo more\n", false, false},
		{"lib/zones", "b\r\n", false, false},
	} {
		packed, digest := freeze(t, map[string]string{tt.name: tt.content})
		if bundle, digest := packed.SHA256 == was.SHA256, digest == wasDigest; bundle != tt.sameBundle || digest != tt.sameDigest {
			t.Errorf("with %s as %q, the same bundle is %t and the same digest is %t", tt.name, tt.content, bundle, digest)
		}
	}
}

func TestFreezeNamesAllThatIsWrong(t *testing.T) {
	dir := folder(t, map[string]string{"create/a": "", "observe": ""})
	must(t, os.Truncate(filepath.Join(dir, "observe"), MaxBundle+1))
	_, _, err := Freeze(dir, server())
	for _, want := range []string{"files: stat", "create is not a file", "observe: too large", "destroy: stat"} {
		wantError(t, err, want)
	}
	_, _, err = Freeze(folder(t, map[string]string{"create": "\r\n"}), server())
	wantError(t, err, "create is empty")
}
