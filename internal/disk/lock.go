package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
)

const (
	lockFile = ".lock"
	// folderMode lets an instance that runs as another user pass through to its
	// own files, and list nothing on the way.
	folderMode = 0o711
)

// ErrHeld is the cause of a failure to lock a folder that has an owner.
var ErrHeld = errors.New("in use by another Drover service")

// Lock makes dir if need be and holds it until release is called or the process
// ends. It does not wait for another holder, whether in this process or not.
func Lock(dir string) (release func(), err error) {
	if err := makeFolder(filepath.Clean(dir)); err != nil {
		return nil, err
	}
	// The file is never removed: two owners could then lock two files of one name.
	file, err := os.OpenFile(filepath.Join(dir, lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("%s is %w: stop that one, or use another folder", dir, ErrHeld)
		}
		return nil, fmt.Errorf("locking %s: %w", dir, err)
	}
	return sync.OnceFunc(func() {
		// Closing alone would leave the lock with a child that has been forked
		// and has yet to exec.
		_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
		file.Close()
	}), nil
}

// makeFolder is os.MkdirAll, except that the umask has no say.
func makeFolder(dir string) error {
	err := os.Mkdir(dir, folderMode)
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err = makeFolder(parent); err == nil {
			err = os.Mkdir(dir, folderMode)
		}
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return os.Chmod(dir, folderMode)
}
