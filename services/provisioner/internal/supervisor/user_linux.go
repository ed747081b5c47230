package supervisor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// reveal gives a user a way to each of paths, on the calling thread and in what that starts.
//
// A folder on the way may be closed to the user, as /root is. Opening it would open all
// else in it too. So the thread gets a mount namespace of its own, in which an empty folder
// covers the closed one and holds only those paths. It returns the folders that it covered.
func reveal(user *syscall.Credential, paths []string) (covered []string, err error) {
	// Unlike that of package syscall, this call changes one thread.
	if err := unix.Setgroups(groupsOf(user)); err != nil {
		return nil, fmt.Errorf("changing user: %w", err)
	}
	open := func(dir string) bool { return mayEnter(user, dir) }
	for _, path := range paths {
		if closed := firstClosed(path, open); closed != "" {
			if covered, err = cover(paths, open); err != nil {
				err = fmt.Errorf("%w; Drover could not make a way around it: %w", closedError(closed, user), err)
			}
			break
		}
	}
	return covered, err
}

// mayEnter asks the kernel, which also knows of access lists. The thread has the user's groups.
func mayEnter(user *syscall.Credential, dir string) bool {
	// These calls report no failure. The change of user that follows them does.
	gid, _ := unix.SetfsgidRetGid(int(user.Gid))
	uid, _ := unix.SetfsuidRetUid(int(user.Uid))
	_, err := os.Stat(dir + "/.")
	_, _ = unix.Setfsuid(uid), unix.Setfsgid(gid)
	return !errors.Is(err, fs.ErrPermission)
}

func cover(paths []string, open func(dir string) bool) (covered []string, err error) {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return nil, os.NewSyscallError("unshare", err)
	}
	// The host's later mounts come in, and none of these gets out.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return nil, os.NewSyscallError("mount", err)
	}
	defer unix.Umask(unix.Umask(0o022)) // The thread now has a mask of its own.

	originals := make([]*os.File, len(paths))
	for i, path := range paths {
		if originals[i], err = os.OpenFile(path, unix.O_PATH, 0); err != nil {
			return nil, err
		}
		defer originals[i].Close()
	}
	for i, path := range paths {
		if closed := firstClosed(path, open); closed != "" {
			if err := unix.Mount("drover", closed, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755"); err != nil {
				return nil, os.NewSyscallError("mount", err)
			}
			covered = append(covered, closed)
		}
		if _, err := os.Lstat(path); err == nil {
			continue
		}
		if err := bind(originals[i], path); err != nil {
			return nil, err
		}
	}
	return covered, nil
}

// bind puts a file or a folder back at its path, which a cover has hidden.
func bind(original *os.File, path string) error {
	info, err := original.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = os.MkdirAll(path, 0o755)
	default:
		err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o600))
	}
	if err != nil {
		return err
	}
	return os.NewSyscallError("mount", unix.Mount(fmt.Sprint("/proc/self/fd/", original.Fd()), path, "", unix.MS_BIND|unix.MS_REC, ""))
}

// giveStreams lets the command's user open its pipes again, as /dev/stdout does.
func (c Command) giveStreams(streams ...*os.File) error {
	for _, stream := range streams {
		if info, err := stream.Stat(); c.User == nil || err != nil || info.Mode().Type() != fs.ModeNamedPipe {
			continue
		}
		if err := stream.Chown(int(c.User.Uid), int(c.User.Gid)); err != nil {
			return err
		}
	}
	return nil
}
