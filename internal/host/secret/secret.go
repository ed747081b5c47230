// Package secret turns references into values on a host, and keeps those values
// out of text that leaves it.
package secret

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/pkg/manifest"
)

// maxBytes is well inside the 128 KiB that Linux allows an environment variable.
const maxBytes = 64 << 10

// Resolve returns the value of each secret, by name. Its error names every
// secret that has none, and never holds a value.
func Resolve(secrets map[string]manifest.Secret) (map[string]string, error) {
	values := make(map[string]string, len(secrets))
	var faults []string
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		value, err := resolve(secrets[name])
		if err != nil {
			faults = append(faults, fmt.Sprintf("secret %s: %v", name, err))
		}
		values[name] = value
	}
	if faults != nil {
		return nil, errors.New(strings.Join(faults, "; "))
	}
	return values, nil
}

func resolve(ref manifest.Secret) (string, error) {
	if ref.File == "" {
		value, ok := os.LookupEnv(ref.Env)
		if !ok {
			return "", fmt.Errorf("the variable %s is not set in Drover's environment on this host", ref.Env)
		}
		return value, nil
	}
	value, err := readFile(ref.File)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return "", fmt.Errorf("file %s: %w", ref.File, err)
	}
	return value, nil
}

func readFile(path string) (string, error) {
	// Opening a pipe would block for as long as it has no writer.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", errors.New("not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	switch {
	case err != nil:
		return "", err
	case len(content) > maxBytes:
		return "", fmt.Errorf("larger than the limit of %d KiB", maxBytes>>10)
	case slices.Contains(content, 0):
		return "", errors.New("it holds a NUL byte, which an environment variable cannot")
	}
	value, cut := strings.CutSuffix(string(content), "\n")
	if cut {
		value = strings.TrimSuffix(value, "\r")
	}
	return value, nil
}
