package docker

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"os"

	"github.com/moby/moby/client"
)

// An instance that takes leases finds Drover through this variable, at this path.
const (
	programVariable = "DROVER_BIN"
	programPath     = "/.drover"
)

// install copies Drover's program into a container. A bind mount would not do,
// since the engine may not see the provisioner's files.
func (d *Driver) install(ctx context.Context, containerID, program string) error {
	content, err := os.ReadFile(program)
	if err != nil {
		return err
	}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	headerErr := w.WriteHeader(&tar.Header{Name: programPath[1:], Mode: 0o755, Size: int64(len(content))})
	_, err = w.Write(content)
	if err := errors.Join(headerErr, err, w.Close()); err != nil {
		return err
	}
	_, err = d.engine.CopyToContainer(ctx, containerID, client.CopyToContainerOptions{DestinationPath: "/", Content: &archive})
	return err
}
