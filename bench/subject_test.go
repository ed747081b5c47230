package bench

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/drover-fleet/drover/test/rig"
)

// buildHelper builds one of the programs under bench/, and returns its path. It is
// static, so that it can fill an image by itself.
func buildHelper(b *testing.B, name string) string {
	b.Helper()
	path := filepath.Join(b.TempDir(), name)
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, "./"+name)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("building %s: %v\n%s", name, err, output)
	}
	return path
}

// unusedAddress is for a program that cannot say which port it has picked.
func unusedAddress(b *testing.B) string {
	b.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Check(b, err)
	defer listener.Close()
	return listener.Addr().String()
}
