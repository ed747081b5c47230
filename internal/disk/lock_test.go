package disk

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestOneOwnerAtATime(t *testing.T) {
	dir := t.TempDir()
	release, err := Lock(dir)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Lock(dir); !errors.Is(err, ErrHeld) || !strings.Contains(err.Error(), dir) {
		t.Fatalf("a second Lock: %v", err)
	}
	release()
	again, err := Lock(dir)
	if err != nil {
		t.Fatalf("Lock after release: %v", err)
	}
	defer again()
	release()
	if _, err := Lock(dir); !errors.Is(err, ErrHeld) {
		t.Fatalf("a repeated release freed the next owner's lock: %v", err)
	}
}

func TestOthersCanPassThroughWhateverTheUmask(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "hosts", "a")
	defer syscall.Umask(syscall.Umask(0o077))
	release, err := Lock(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	for _, made := range []string{dir, filepath.Dir(dir)} {
		if info, err := os.Stat(made); err != nil || info.Mode().Perm() != 0o711 {
			t.Errorf("%s: %v, %v", made, info, err)
		}
	}
}
