package artifact

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// An entry is a file on disk and its place in an archive.
type entry struct {
	path   string
	header tar.Header
}

// list returns what goes into the archive of a file or folder, in name order. It
// refuses an artifact that is too large before any content is read, and then a
// folder with entries that there are objections to.
func list(path string, exclude []string, objections ...objection) ([]entry, error) {
	root, err := resolve(path)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		e, err := newEntry(root, filepath.Base(path))
		return []entry{e}, err
	}
	rules, err := readIgnoreRules(root)
	if err != nil {
		return nil, err
	}
	entries, err := walk(root, resolveAll(exclude), rules)
	if err != nil {
		return nil, err
	}
	return entries, vet(root, entries, rules, objections)
}

func walk(root string, excluded map[string]bool, rules ignoreRules) (entries []entry, err error) {
	var size int64
	err = filepath.WalkDir(root, func(file string, d fs.DirEntry, err error) error {
		if file == root {
			return err
		}
		name, _ := filepath.Rel(root, file) // Both are absolute.
		always := d.Name() == ".git" || d.Name() == ".drover" || name == ignoreFile || excluded[file]
		switch out := always || rules.leaveOut(name); {
		case out && d.IsDir() && (always || !rules.mayShipWithin(name)):
			return filepath.SkipDir
		case out:
			return nil
		case err != nil:
			return err
		}
		e, err := newEntry(file, filepath.ToSlash(name))
		if err != nil {
			return err
		}
		entries = append(entries, e)
		if size += e.header.Size; size > maxSize {
			return errOversize
		}
		if len(entries) > maxEntries {
			return errTooManyEntries
		}
		return nil
	})
	return entries, err
}

// resolve returns the absolute path with no symbolic link in it.
func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// resolveAll leaves out the paths that do not resolve, since no walk meets them.
func resolveAll(paths []string) map[string]bool {
	resolved := map[string]bool{}
	for _, path := range paths {
		if path, err := resolve(path); err == nil {
			resolved[path] = true
		}
	}
	return resolved
}

func newEntry(path, name string) (entry, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return entry{}, err
	}
	header := tar.Header{Name: name, Mode: 0o755}
	switch info.Mode().Type() {
	case 0:
		header.Typeflag, header.Size = tar.TypeReg, info.Size()
		if info.Mode()&0o111 == 0 {
			header.Mode = 0o644
		}
	case fs.ModeDir:
		header.Typeflag, header.Name = tar.TypeDir, name+"/"
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = os.Readlink(path)
	default:
		err = fmt.Errorf("%q is not a file, a folder or a link", name)
	}
	return entry{path, header}, err
}

func (e entry) write(archive *tar.Writer) error {
	if err := archive.WriteHeader(&e.header); err != nil || e.header.Typeflag != tar.TypeReg {
		return err
	}
	file, err := os.Open(e.path)
	if err != nil {
		return err
	}
	defer file.Close()
	n, err := io.Copy(archive, file)
	if errors.Is(err, tar.ErrWriteTooLong) || err == nil && n != e.header.Size {
		return errors.New("it changed while it was being packed")
	}
	return err
}
