package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/pkg/manifest"
)

// capacityFlags say what a host offers its instances, where that is less than
// the machine has.
type capacityFlags struct {
	cpus   float64
	memory string
	gpus   int

	// bytes is worked out by check.
	bytes manifest.Size
}

// allGPUs is the value of --gpus that leaves the count to the provisioner.
const allGPUs = -1

func (f *capacityFlags) register(command *cobra.Command) {
	set := command.Flags()
	set.Float64Var(&f.cpus, "cpus", 0, "how many CPUs a host offers (default: the machine's)")
	set.StringVar(&f.memory, "memory", "", "how much memory a host offers, as a `SIZE` (default: the machine's)")
	set.IntVar(&f.gpus, "gpus", allGPUs, "how many GPUs a host offers, where -1 is the machine's; under up, only local-1 offers any")
}

func (f *capacityFlags) check() error {
	if !(f.cpus >= 0 && f.cpus < 1e6) || f.gpus < allGPUs {
		return badUsage(errors.New("--cpus and --gpus take a count of what the host offers"))
	}
	if f.memory == "" {
		return nil
	}
	if err := f.bytes.UnmarshalText([]byte(f.memory)); err != nil {
		return badUsage(fmt.Errorf("--memory %.80q: %w", f.memory, err))
	}
	return nil
}

// gpusOf returns how many GPUs a host offers, or nil for the machine's.
func (f *capacityFlags) gpusOf(host hostIdentity) *int {
	switch {
	case host.lodger:
		return new(0)
	case f.gpus != allGPUs:
		return &f.gpus
	}
	return nil
}
