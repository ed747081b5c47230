// Package test holds the end-to-end tests, which use the real binary as a user
// would. Run them with -count=1, since Go's test cache cannot see that binary.
package test

import (
	"slices"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/storage/report"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// The exit codes that scripts are promised.
const (
	passed      = 0
	failed      = 1
	badUsage    = 2
	partial     = 3
	unreachable = 4
)

func wantList[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// wantSet is wantList in any order.
func wantSet(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	wantList(t, what, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))...)
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// wantVerdict checks a report's status, and that its reason holds the parts.
func wantVerdict(t *testing.T, r report.Report, status events.ReleaseStatus, parts ...string) {
	t.Helper()
	if r.Status != status {
		t.Fatalf("release %s is %s (%s), want %s", r.Release, r.Status, r.Reason, status)
	}
	wantText(t, r.Reason, parts...)
}

// pids returns the instances' process ids, in order.
func pids(instances []events.Instance) (pids []int) {
	for _, i := range instances {
		pids = append(pids, i.PID)
	}
	slices.Sort(pids)
	return pids
}
