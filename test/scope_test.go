package test

import (
	"testing"

	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/rig"
)

func TestOnlyAndHostNarrowARelease(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 2)
	shop := f.App(rig.Web, rig.Service("mail"))
	shop.Apply(passed, "v1")

	// What the user chose to leave out is no reason for another exit code.
	wantVerdict(t, shop.Apply(passed, "v2", "--only", "mail"), events.Partial, "web")
	f.AwaitServing("web v1 local-1", "web v1 local-2", "mail v2 local-1", "mail v2 local-2")
	wantVerdict(t, shop.Apply(passed, "v2", "--host", "local-2"), events.Partial, "web")
	f.AwaitServing("web v1 local-1", "web v2 local-2", "mail v2 local-1", "mail v2 local-2")

	wantVerdict(t, shop.Apply(passed, "v2"), events.Passed)
	f.AwaitServing("web v2 local-1", "web v2 local-2", "mail v2 local-1", "mail v2 local-2")
	wantList(t, "the host that went ahead", f.Journal("web", "v2", "local-2"), "start web v2 local-2")
}

func TestProtectedResourceChangesOnlyWhenNamed(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 1)
	shop := f.App(rig.Web, rig.Service("db"), "resources: {db: {protected: true}}")
	shop.Apply(passed, "v1")

	wantVerdict(t, shop.Apply(partial, "v2"), events.Partial, "db", "protected")
	wantVerdict(t, f.App(rig.Web).Apply(partial, "v2"), events.Partial, "db", "protected")
	f.AwaitServing("web v2 local-1", "db v1 local-1")
	wantList(t, "db", f.Journal("db"), "start db v1 local-1")

	shop.Apply(passed, "v2", "--only", "db")
	wantVerdict(t, f.Report(partial, "destroy", "shop", "--yes"), events.Partial, "db", "protected")
	f.AwaitServing("db v2 local-1")
	f.Report(passed, "destroy", "shop", "--yes", "--only", "db")
	f.AwaitServing()
}

func TestLowerSequenceIsRejected(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 1)
	shop := f.App(rig.Web)
	shop.Apply(passed, "v7", "--sequence", "7")
	wantVerdict(t, shop.Apply(failed, "v6", "--sequence", "6"), events.Rejected, "6", "7")
	wantList(t, "journal", f.Journal(), "start web v7 local-1")

	shop.Apply(passed, "v1", "--sequence", "1", "--reset-sequence")
	shop.Apply(passed, "v2", "--sequence", "2")
	f.AwaitServing("web v2 local-1")
}
