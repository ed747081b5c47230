package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/dustin/go-humanize"
)

// ErrNoRoom is the cause of a failed [CheckRoom].
var ErrNoRoom = errors.New("there is no room")

// CheckRoom makes sure that dir can take size more bytes. It writes them, since the
// count of free blocks knows nothing of quotas or of a disk that fails.
func CheckRoom(dir string, size int) error {
	file, err := os.CreateTemp(dir, ".room")
	if err == nil {
		os.Remove(file.Name())
		_, err = file.Write(make([]byte, size))
		file.Close()
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%w for %s in %s: %w", ErrNoRoom, humanize.IBytes(uint64(size)), dir, failure.Err)
	}
	return err
}
