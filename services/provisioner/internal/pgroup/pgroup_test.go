package pgroup_test

import (
	"os/exec"
	"syscall"
	"testing"

	"github.com/drover-fleet/drover/services/provisioner/internal/pgroup"
)

func TestAProcessIDAloneProvesNothing(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "sleep", "600")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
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
	if err := cmd.Wait(); err == nil || err.Error() != "signal: terminated" || group.Alive() {
		t.Errorf("it ended with %v, and is alive: %t", err, group.Alive())
	}
}
