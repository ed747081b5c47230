package pgroup_test

import (
	"errors"
	"os/exec"
	"syscall"
	"testing"

	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/services/provisioner/internal/pgroup"
)

func TestAProcessIDAloneProvesNothing(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "sleep 600 & echo; wait")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	output, err := cmd.StdoutPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	if _, err := output.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	group, err := pgroup.Of(cmd.Process.Pid)
	if err != nil || !group.Alive() {
		t.Fatalf("got %+v, %v; want a live group", group, err)
	}

	earlier, otherBoot := group, group
	earlier.Start--
	otherBoot.Boot = "another"
	for _, stale := range []pgroup.Group{earlier, otherBoot} {
		if err := stale.Signal(syscall.SIGKILL); err != nil || stale.Alive() {
			t.Errorf("%+v is taken for %+v: %v", stale, group, err)
		}
	}

	if err := group.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err == nil || err.Error() != "signal: terminated" {
		t.Errorf("it ended with %v", err)
	}
	bustest.Eventually(t, "the group to be gone", func() bool { return !group.Alive() })
}
