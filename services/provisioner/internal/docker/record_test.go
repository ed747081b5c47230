package docker

import (
	"os"
	"path/filepath"
	"testing"
)

func TestDamagedFilesLoseNeitherTheOwnerNorAContainer(t *testing.T) {
	h := &host{t: t, config: Config{Dir: t.TempDir()}}
	before, err := Open(h.config)
	h.must(err)
	defer before.Close()
	h.must(before.instance("a").update(func(r *record) { r.Run.ID = "c0ffee" }))

	for _, file := range []string{"identity/owner.json", "instances/a.json"} {
		h.must(os.Truncate(filepath.Join(h.config.Dir, file), 10))
	}
	after, err := Open(h.config)
	h.must(err)
	defer after.Close()
	if id := after.instance("a").record().Run.ID; after.owner != before.owner || id != "c0ffee" {
		t.Errorf("the owner %s became %s, and the container is %q", before.owner, after.owner, id)
	}
}
