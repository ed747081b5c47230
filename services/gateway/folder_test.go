package gateway

import (
	"bytes"
	"fmt"
	"os"
	"reflect"
	"testing"
)

// fleetOf returns a table that is large beside a change of one backend.
func fleetOf(size int) table {
	backends := table{}
	for n := range size {
		backends[fmt.Sprint(n)] = open(fmt.Sprint("x:", n))
	}
	return backends
}

func expectStored(t *testing.T, f *follower) {
	t.Helper()
	if stored, err := f.folder.load(); err != nil || !reflect.DeepEqual(stored, f.table) {
		t.Fatalf("the disk has %v, %v in place of %v", stored, err, f.table)
	}
}

func TestChangesAreStoredWithoutTheTableAndStayBounded(t *testing.T) {
	t.Parallel()
	const size = 10
	f := followerIn(t, t.TempDir())
	f.take(fleetOf(size))
	rewrites, last := 0, must(os.Stat(f.folder.path()))
	limit := 3 * last.Size()
	for n := range 4 * size {
		f.take(table{fmt.Sprint(n + size): open("x:1")}, fmt.Sprint(n))
		expectStored(t, f)
		file := must(os.Stat(f.folder.path()))
		if !os.SameFile(file, last) {
			rewrites++
		}
		last = file
		expect(t, file.Size() < limit, true)
	}
	expect(t, rewrites <= size/2, true)
}

func TestPowerCutKeepsTheLastTableAndLossKeepsNone(t *testing.T) {
	t.Parallel()
	f := followerIn(t, t.TempDir())
	f.take(fleetOf(5))
	f.take(table{"0": closed(f.table["0"], 1)})
	before := must(os.ReadFile(f.folder.path()))
	f.take(table{"1": closed(f.table["1"], 1)})
	after := must(os.ReadFile(f.folder.path()))

	// Until a change is counted, any part of it may have reached the disk.
	line := after[len(before):]
	for n := range len(line) + 1 {
		for _, tail := range [][]byte{line[:n], append(make([]byte, n), line[n:]...)} {
			stored := must(decodeTable(append(bytes.Clone(before), tail...)))
			expect(t, fmt.Sprint(stored["0"].Drain, stored["1"].Drain), "1 0")
		}
	}
	// From then on it may have been promised, so the table is no good without it.
	for n := range after {
		for _, damaged := range [][]byte{after[:n], append(bytes.Clone(after[:n]), make([]byte, len(after)-n)...)} {
			if stored, err := decodeTable(damaged); err == nil {
				t.Fatalf("%q was read as %v", damaged, stored)
			}
		}
	}

	expect(t, os.WriteFile(f.folder.path(), append(before, line[:len(line)/2]...), 0o600), nil)
	f = followerIn(t, f.folder.dir)
	f.take(nil, "2")
	expectStored(t, f)
	expect(t, len(f.table), 4)
}

func TestChangeThatCouldNotBeStoredGoesWithTheNext(t *testing.T) {
	t.Parallel()
	f := followerIn(t, t.TempDir())
	f.take(fleetOf(5))
	content := must(os.ReadFile(f.folder.path()))
	expect(t, os.Remove(f.folder.path()), nil)
	f.take(table{"0": closed(f.table["0"], 1)})
	expect(t, len(reported(f.router)), 0)

	expect(t, os.WriteFile(f.folder.path(), content, 0o600), nil)
	f.take(table{"1": closed(f.table["1"], 1)})
	expect(t, len(reported(f.router)), 2)
	expectStored(t, f)
}
