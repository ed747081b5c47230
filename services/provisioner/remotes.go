package provisioner

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"

	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/remote"
	"github.com/drover-fleet/drover/services/provisioner/internal/runpod"
	"github.com/drover-fleet/drover/services/provisioner/internal/script"
)

// The defaults of [Config.RemoteLook] and [Config.RemoteInterval].
const (
	DefaultRemoteLook     = 30 * time.Second
	DefaultRemoteInterval = 30 * time.Second
)

// RunPod says how the runpod driver reaches its account.
type RunPod = runpod.Settings

// remoteOpeners holds the way to open each driver of objects that live elsewhere.
var remoteOpeners = map[string]func(*host) (remote.Driver, error){
	manifest.DriverRunPod: func(h *host) (remote.Driver, error) { return runpod.Open(h.RunPod) },
	manifest.DriverScript: func(h *host) (remote.Driver, error) {
		return script.Open(filepath.Join(h.Dir, "scripts"), h.artifacts)
	},
}

func (h *host) openRemote(name string) (err error) {
	if h.remoteObjects == nil {
		pace := remote.Pace{Look: cmp.Or(h.RemoteLook, DefaultRemoteLook), Interval: cmp.Or(h.RemoteInterval, DefaultRemoteInterval)}
		if h.remoteObjects, err = remote.Open(filepath.Join(h.Dir, "remote"), pace); err != nil {
			return err
		}
	}
	commands := slices.Contains(h.Drivers, manifest.DriverProcess) || slices.Contains(h.Drivers, manifest.DriverScript)
	h.drivers[name] = remoteFolder{h.processes(), commands}
	h.remotes[name], err = remoteOpeners[name](h)
	return err
}
