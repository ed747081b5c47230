package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/daemon"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// capacityFlags say what a host offers its instances, where that is less than
// the machine has.
type capacityFlags struct {
	cpus   float64
	memory string
	gpus   int
}

// allGPUs is the value of --gpus that leaves the count to the provisioner.
const allGPUs = -1

func (f *capacityFlags) register(command *cobra.Command) {
	set := command.Flags()
	set.Float64Var(&f.cpus, "cpus", 0, "how many CPUs a host offers (default: the machine's)")
	set.StringVar(&f.memory, "memory", "", "how much memory a host offers, as a `SIZE` (default: the machine's)")
	set.IntVar(&f.gpus, "gpus", allGPUs, "how many GPUs a host offers, where -1 is the machine's; under up, only local-1 offers any")
}

func (f *capacityFlags) config() (daemon.Capacity, error) {
	capacity := daemon.Capacity{CPUs: f.cpus}
	if !(f.cpus >= 0 && f.cpus < 1e6) || f.gpus < allGPUs {
		return capacity, errors.New("--cpus and --gpus take a count of what the host offers")
	}
	if f.gpus != allGPUs {
		capacity.GPUs = &f.gpus
	}
	if f.memory != "" {
		var size manifest.Size
		if err := size.UnmarshalText([]byte(f.memory)); err != nil {
			return capacity, fmt.Errorf("--memory %.80q: %w", f.memory, err)
		}
		capacity.Memory = int64(size)
	}
	return capacity, nil
}
