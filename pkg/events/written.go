package events

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
)

// Written is what a process had written in its own folder when it stopped.
type Written struct {
	// Folder is where its host has the files that were kept.
	Folder string `json:"folder,omitempty"`
	Kept   Files  `json:"kept,omitzero"`
	// Deleted are those for which there was no room.
	Deleted Files `json:"deleted,omitzero"`
}

// Files describes a set of files.
type Files struct {
	Count int `json:"count"`
	// Bytes is how much of the disk they take.
	Bytes int64 `json:"bytes"`
	// Largest holds the paths of a few of them.
	Largest []string `json:"largest"`
}

// String returns text such as "data.db, out.log and 12 more (3.1 MiB)".
func (f Files) String() string {
	names := strings.Join(f.Largest, ", ")
	if more := f.Count - len(f.Largest); more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf("%s (%s)", names, humanize.IBytes(uint64(f.Bytes)))
}
