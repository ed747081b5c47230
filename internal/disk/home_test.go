package disk

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// claimedAndCopied returns a folder that has been used, and a copy of it.
func claimedAndCopied(t *testing.T) (original, copied string) {
	original, copied = t.TempDir(), t.TempDir()
	check(t, Claim(original, true))
	check(t, os.CopyFS(copied, os.DirFS(original)))
	return original, copied
}

func TestACopyIsRefusedWhileItsOriginalExists(t *testing.T) {
	original, copied := claimedAndCopied(t)
	for range 2 {
		if err := Claim(copied, false); !errors.As(err, &CopyError{}) {
			t.Fatalf("got %v", err)
		}
	}
	link := filepath.Join(t.TempDir(), "link")
	check(t, os.Symlink(original, link))
	check(t, Claim(link, true))

	// Another fleet's folder at the old path is no original.
	check(t, os.RemoveAll(original))
	check(t, os.Mkdir(original, 0o700))
	check(t, Claim(original, true))
	check(t, Claim(copied, true))
}

func TestAFolderWithInstancesOnAnotherMachineIsRefused(t *testing.T) {
	original, copied := claimedAndCopied(t)
	for _, dir := range []string{original, copied} {
		h := readHome(dir)
		h.Machine, h.Path = "elsewhere", "/nowhere"
		content, err := json.Marshal(h)
		check(t, errors.Join(err, Write(homePath(dir), content)))
	}
	if err := Claim(copied, true); err == nil || !strings.Contains(err.Error(), "machine elsewhere") {
		t.Fatalf("got %v", err)
	}
	check(t, os.Remove(homePath(copied)))
	check(t, Claim(copied, true))
	// The same folder on a machine that was renamed is at home.
	check(t, Claim(original, true))
}
