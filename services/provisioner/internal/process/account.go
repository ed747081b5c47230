package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// An account is who an instance runs as.
type account struct {
	// home is empty if the instance names no user.
	home string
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
		return account{home: u.HomeDir}, nil
	case os.Geteuid() != 0:
		return account{}, fmt.Errorf("to run as user %q, this host's provisioner must run as root", name)
	}
	credential, err := credentialOf(u)
	if err != nil {
		return account{}, fmt.Errorf("looking up user %q: %w", name, err)
	}
	return account{home: u.HomeDir, credential: credential}, nil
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
