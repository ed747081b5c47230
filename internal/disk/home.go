package disk

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// A home says where a folder was last used. It is kept in the folder, so a copy
// carries the way to its original.
type home struct {
	// ID is shared by a folder and its copies, and by no other.
	ID      string `json:"id"`
	Path    string `json:"path"`
	Machine string `json:"machine"`
	// Inode tells a machine that has a new name from another machine.
	Inode uint64 `json:"inode"`
}

func homePath(dir string) string { return filepath.Join(dir, "home") }

// readHome returns the zero value for a folder that has not been used.
func readHome(dir string) (h home) {
	content, _ := ReadWithSpare(homePath(dir), json.Valid)
	_ = json.Unmarshal(content, &h)
	return h
}

// A CopyError refuses a folder whose original still exists. The two have the same
// identity and the same records, so each would take the other's instances for its own.
type CopyError struct{ Dir, Original string }

func (e CopyError) Error() string {
	return fmt.Sprintf("%s is a copy of %s, and would take over what that runs: use the original, delete it if the copy replaces it, or start from an empty folder", e.Dir, e.Original)
}

// Claim notes that a locked folder is in use where it is now, unless it is a copy.
//
// A folder that is not where it was last used has been moved or restored if its
// original is gone, and is a copy if not. Only an original on this machine can be
// looked for, so a folder from another is refused if it has instances there.
func Claim(dir string, hasInstances bool) error {
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	last := readHome(dir)
	now := home{ID: cmp.Or(last.ID, rand.Text()), Inode: info.Sys().(*syscall.Stat_t).Ino}
	now.Machine, _ = os.Hostname() // Without names, all machines count as one.
	if now.Path, err = filepath.Abs(dir); err == nil {
		now.Path, err = filepath.EvalSymlinks(now.Path)
	}
	if err != nil || now == last {
		return err
	}
	if other, err := os.Stat(last.Path); err == nil && !os.SameFile(info, other) && readHome(last.Path).ID == last.ID {
		return CopyError{dir, last.Path}
	}
	if hasInstances && last.ID != "" && last.Machine != now.Machine && last.Inode != now.Inode {
		return fmt.Errorf("%s was copied from the machine %s, which may still run its instances; if Drover is gone from there for good, delete %s and start again",
			dir, last.Machine, homePath(dir))
	}
	content, err := json.Marshal(now)
	// A full disk must not keep a service from starting.
	if err == nil && Write(homePath(dir), content) == nil {
		WriteSpare(homePath(dir), content)
	}
	return err
}
