package supervisor

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
)

// spawn goes to the command's folder and calls start, which is to fork or to exec. The
// command can then reach that folder, and those of [Command.Reveal], by their absolute paths.
//
// It is for a process that serves one command: it may change that process's working
// folder, and may keep a thread for good.
func (c Command) spawn(start func() error) error {
	dir, err := filepath.EvalSymlinks(c.Dir)
	if err != nil {
		return err
	}
	enter := func() error {
		if err := os.Chdir(dir); err != nil {
			return err
		}
		return start()
	}
	if c.User == nil {
		return enter()
	}
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		covered, err := reveal(c.User, realPaths(append([]string{dir}, c.Reveal...)))
		if err == nil {
			if err = enter(); err != nil && len(covered) > 0 {
				err = fmt.Errorf("%w (%s is closed to its user)", err, covered[0])
			}
		}
		result <- err
		select {} // To the kernel, the command's parent is this thread.
	}()
	return <-result
}

// CheckReach says why a command of this user's could not be given a way to dir.
func CheckReach(user *syscall.Credential, dir string) error {
	if user == nil {
		return nil
	}
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // The thread, and what was done to it, ends with the goroutine.
		_, err := reveal(user, realPaths([]string{dir}))
		result <- err
	}()
	return <-result
}

// realPaths returns those of paths that exist, with no links in them, and each after its parents.
func realPaths(paths []string) (resolved []string) {
	for _, path := range paths {
		if path, err := filepath.EvalSymlinks(path); err == nil {
			resolved = append(resolved, path)
		}
	}
	slices.Sort(resolved)
	return resolved
}

// firstClosed returns the highest folder above path that is not open, or "".
func firstClosed(path string, open func(dir string) bool) string {
	for i := 1; i < len(path); i++ {
		if path[i] == '/' && !open(path[:i]) {
			return path[:i]
		}
	}
	return ""
}

func closedError(dir string, user *syscall.Credential) error {
	return fmt.Errorf("user %d cannot reach its files, since %s is closed to it: run `chmod o+x %[2]s`, or move Drover's data folder", user.Uid, dir)
}

func groupsOf(user *syscall.Credential) (groups []int) {
	for _, group := range user.Groups {
		groups = append(groups, int(group))
	}
	return groups
}
