package manifest

import (
	"strings"
	"testing"
)

func withVolumes(volumes string) []byte {
	return []byte("{app: a, resources: {a: {image: a, volumes: ['theirs:/a', '/srv:/srv']}, db: {command: db, volumes: [" + volumes + "]}}}")
}

func TestTheVolumesOfAProcessAreHashedInOneSpelling(t *testing.T) {
	hash := func(volumes string) string {
		m, err := Parse(nil, File{Name: "f", Data: withVolumes(volumes)})
		if err != nil {
			t.Fatal(err)
		}
		return m.Resources["db"].Hash()
	}
	if hash("'data:./data', '/srv:var/srv'") != hash("'/srv/:./var/srv/', 'data:data:rw'") {
		t.Error("two spellings of the same volumes hash differently")
	}
	if hash("'data:./data'") == hash("") {
		t.Error("a new volume would restart nothing")
	}
}

func TestFaultsInTheVolumesOfAProcess(t *testing.T) {
	for volumes, want := range map[string]string{
		"'data:/data'":       "[0]: want a path within the instance's folder",
		"'data:a/../..'":     "[0]: want a path within the instance's folder",
		"'data:.'":           "[0]: want SOURCE:TARGET",
		"'data:data:ro'":     "[0]: ro is only for a container",
		"'a:./d', 'b:d/'":    "[1]: another volume has this target",
		"'a:d/sub', 'b:./d'": "[1]: one volume of a process cannot be inside another",
		"'theirs:./data'":    "[0]: a has this volume too",
	} {
		_, err := Parse(nil, File{Name: "f", Data: withVolumes(volumes)})
		if err == nil || !strings.Contains(err.Error(), "resources.db.volumes"+want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v, want only %q", volumes, err, want)
		}
	}
}
