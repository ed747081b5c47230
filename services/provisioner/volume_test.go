package provisioner

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/storage/artifact"
	"github.com/drover-fleet/drover/pkg/manifest"
)

var dataVolume = []manifest.Volume{{Source: "data", Target: "var/data"}}

// uploadFiles stores an artifact that holds these files, by path.
func (r *rig) uploadFiles(files map[string]string) manifest.Artifact {
	r.t.Helper()
	dir := r.t.TempDir()
	for name, content := range files {
		must(r.t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(r.t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	packed, err := artifact.Pack(dir)
	must(r.t, err)
	defer packed.Close()
	must(r.t, packed.Upload(r.t.Context(), r.conn.JetStream))
	return manifest.Artifact{SHA256: packed.SHA256}
}

// stopAndForget takes an instance to its retirement, and returns the report that it had stopped.
func (r *rig) stopAndForget(id string) protocol.Observation {
	r.t.Helper()
	r.want(id, protocol.WantStop)
	stopped := r.await(id, "stopped")
	r.forget(id)
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.assigned, id)
	return stopped
}

func TestAVolumeBeginsWithTheArtifactsFilesAndOutlastsItsInstances(t *testing.T) {
	r := newRig(t)
	spec := job(`printf $DROVER_INSTANCE | tee -a var/data/rows >> theirs/rows; echo "rows $(cat var/data/rows) $(cat theirs/rows)"`)
	spec.Volumes = append([]manifest.Volume{{Source: r.shared, Target: "theirs"}}, dataVolume...)
	spec.Artifact = r.uploadFiles(map[string]string{"var/data/rows": "seed-"})
	for _, id := range []string{"a", "b", "c", "d", "e"} {
		r.finish(id, spec)
	}
	equal(t, "what the last one found", r.awaitLine("e", "rows "), "seed-abcde abcde")

	other := r.assignment("f", spec, protocol.WantRun)
	other.App = "other"
	r.put(other)
	r.await("f", "exited")
	rows, err := os.ReadFile(r.path("volumes/other/data/rows"))
	must(t, err)
	equal(t, "another app's volume", string(rows), "seed-f")
}

func TestAVolumeThatCannotBeLinkedFailsBeforeTheStart(t *testing.T) {
	r := newRig(t)
	spec := service("sleep 600")
	spec.Volumes = []manifest.Volume{{Source: filepath.Join(r.shared, "missing"), Target: "data"}}
	r.put(r.assignment("a", spec, protocol.WantPrepare))
	mentions(t, r.awaitFailure("a").Error, "missing", "must exist")

	spec.Volumes, spec.Artifact = dataVolume, r.uploadFiles(map[string]string{"var/data": ""})
	r.put(r.assignment("b", spec, protocol.WantPrepare))
	mentions(t, r.awaitFailure("b").Error, "the artifact has a file at var/data")
}

func TestAFolderInThePlaceOfAVolumesLinkIsNotDeleted(t *testing.T) {
	r := newRig(t)
	spec := service("rm var/data; mkdir var/data; touch var/data/rows; exit 1")
	spec.Volumes = dataVolume
	r.run("a", spec)
	mentions(t, r.until("a", "a second failure", func(o protocol.Observation) bool { return o.Failures > 1 }).Error, "replaced the link at var/data")
	equal(t, "its file is there", exists(r.path("instances/a/work/var/data/rows")), true)
}
