package provisioner

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/shirou/gopsutil/v4/mem"
)

// gpuFolder has an entry for each GPU that NVIDIA's kernel driver knows.
const gpuFolder = "/proc/driver/nvidia/gpus"

// measure fills in what the config leaves open of the host's capacity.
func (c *Config) measure() error {
	if c.CPUs < 0 || c.Memory < 0 || c.GPUs != nil && *c.GPUs < 0 {
		return errors.New("a host's CPUs, memory and GPUs cannot be negative")
	}
	if c.CPUs == 0 {
		c.CPUs = float64(runtime.NumCPU())
	}
	if c.GPUs == nil {
		gpus, _ := os.ReadDir(gpuFolder) // A machine without that driver has none to offer.
		c.GPUs = new(len(gpus))
	}
	if c.Memory == 0 {
		memory, err := mem.VirtualMemory()
		if err != nil {
			return fmt.Errorf("measuring the host's memory: %w", err)
		}
		c.Memory = int64(memory.Total)
	}
	return nil
}
