package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// An account is who an instance runs as.
type account struct {
	// variables are those that a login sets. An instance that names no user has none.
	variables map[string]string
	// credential is nil for the provisioner's own user.
	credential *syscall.Credential
}

// lookupAccount finds a user by name or by number.
func lookupAccount(name string) (account, error) {
	if name == "" {
		return account{}, nil
	}
	lookup := user.Lookup
	if _, err := strconv.Atoi(name); err == nil {
		lookup = user.LookupId
	}
	u, err := lookup(name)
	switch {
	case errors.As(err, new(user.UnknownUserError)), errors.As(err, new(user.UnknownUserIdError)):
		return account{}, fmt.Errorf("user %q does not exist on this host", name)
	case err != nil:
		return account{}, fmt.Errorf("looking up user %q: %w", name, err)
	case u.Uid == strconv.Itoa(os.Geteuid()):
		return account{variables: variablesOf(u)}, nil
	case os.Geteuid() != 0:
		return account{}, fmt.Errorf("to run as user %q, this host's provisioner must run as root", name)
	}
	credential, err := credentialOf(u)
	if err != nil {
		return account{}, fmt.Errorf("looking up user %q: %w", name, err)
	}
	return account{variables: variablesOf(u), credential: credential}, nil
}

func variablesOf(u *user.User) map[string]string {
	return map[string]string{"USER": u.Username, "LOGNAME": u.Username, "HOME": u.HomeDir, "SHELL": shellOf(u)}
}

// shellOf returns a user's login shell, which package user leaves out.
func shellOf(u *user.User) string {
	passwd, _ := os.ReadFile("/etc/passwd") // A user need not be listed there.
	for line := range strings.Lines(string(passwd)) {
		if fields := strings.Split(strings.TrimSpace(line), ":"); len(fields) == 7 && fields[0] == u.Username && fields[6] != "" {
			return fields[6]
		}
	}
	return "/bin/sh"
}

func credentialOf(u *user.User) (*syscall.Credential, error) {
	groups, err := u.GroupIds()
	if err != nil {
		return nil, err
	}
	var ids []uint32
	for _, text := range append([]string{u.Uid, u.Gid}, groups...) {
		// macOS writes the ids of "nobody" as negative numbers.
		id, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return nil, err
		}
		ids = append(ids, uint32(id))
	}
	return &syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}, nil
}

// own gives the account a tree of files.
func (a account) own(dir string) error {
	if a.credential == nil {
		return nil
	}
	give := func(path string) error { return os.Lchown(path, int(a.credential.Uid), int(a.credential.Gid)) }
	// The top goes last, so that the user cannot rearrange the tree under the walk.
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		return give(path)
	})
	if err != nil {
		return err
	}
	return give(dir)
}

// claim gives the account a volume that is still the provisioner's own. One that another
// user has is never taken, since that user's instance may be running.
func (a account) claim(volume string) error {
	volume, err := filepath.EvalSymlinks(volume) // It may have been moved to another disk.
	if err != nil || a.credential == nil {
		return err
	}
	info, err := os.Stat(volume)
	if err != nil {
		return err
	}
	switch owner := info.Sys().(*syscall.Stat_t).Uid; {
	case owner == uint32(os.Geteuid()):
		return a.own(volume)
	case owner != a.credential.Uid && info.Mode()&0o011 == 0:
		return fmt.Errorf("it belongs to user %d alone; hand it over with `chown -R %s: %s`, or open it to a group of both", owner, a.variables["USER"], volume)
	}
	return nil
}
