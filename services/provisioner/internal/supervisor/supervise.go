package supervisor

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
	"github.com/drover-fleet/drover/services/provisioner/internal/pgroup"
)

// The descriptors that a supervisor is started with.
const (
	lifelineFD = 3
	// reportFD is closed once the command runs, and first says why if it cannot.
	reportFD = 4
)

// signalled is what a shell adds to the number of a signal, to make an exit code of it.
const signalled = 128

// supervise sees one run through, from the process that [Program.spawn] made.
func supervise(orders *gob.Decoder) error {
	var launch Launch
	if err := receive(orders, &launch); err != nil {
		return err
	}
	folder, report := launch.Folder, os.NewFile(reportFD, "report")
	group, output, err := begin(folder, launch)
	if err != nil {
		// Removing the journal tells Find that nothing was started.
		fmt.Fprint(report, err)
		return errors.Join(err, os.Remove(folder.journal()))
	}
	// From here on the folder is reached from inside, so that it can be renamed.
	if os.Chdir(string(folder)) == nil {
		folder = "."
	}
	report.Close()

	finishLog := keepLog(folder, output, launch.Secrets)
	exit := awaitExit(group.Leader)
	// After a stop signal or a hook, what is left may be finishing its work. Anything that
	// cannot be killed keeps the run alive for all to see, and the provisioner's kill says why.
	for spare, more := folder.expects(exit), true; more; more = reapOne() {
		if !spare {
			_ = killDescendants(group)
		}
	}
	// On macOS, orphans are not this process's to wait for.
	_ = poll(context.Background(), func() bool { return len(pgroup.Descendants(os.Getpid(), group)) == 0 })
	finishLog()
	// Closing the lifeline here wakes the provisioner sooner than exiting would.
	return errors.Join(folder.commit(status{Exit: &exit}), unix.Close(lifelineFD))
}

// begin starts the command, and returns its group and the pipe that it prints to.
func begin(folder Folder, launch Launch) (group pgroup.Group, output *os.File, err error) {
	self, err := pgroup.Of(os.Getpid())
	if err != nil {
		return group, nil, err
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return group, nil, err
	}
	defer null.Close()
	if err := makePipe(folder.output()); err != nil {
		return group, nil, err
	}
	output, input, err := folder.openOutput()
	if err != nil {
		return group, nil, err
	}
	defer input.Close()

	first := status{
		Format: journalFormat, Number: launch.Number, Ports: launch.Ports, Shell: launch.Shell, StartedAt: time.Now(),
		Supervisor: &self, Masked: len(launch.Secrets) > 0,
	}
	if err := errors.Join(folder.commit(first), syncPath(string(folder))); err != nil {
		return group, nil, err
	}
	// In a session of its own the group is out of reach of job control.
	leader, err := launch.start(syscall.SysProcAttr{Setsid: true}, null, input, input)
	if err != nil {
		return group, nil, err
	}
	if group, err = pgroup.Of(leader); err == nil {
		err = folder.note(status{Group: &group})
	}
	if err != nil {
		// With no record of its group, no provisioner could find or stop it.
		_ = killDescendants(group)
	}
	return group, output, err
}

// awaitExit collects children until the leader ends, and returns how it did.
func awaitExit(leader int) driver.Exit {
	for {
		var ended unix.WaitStatus
		pid, err := unix.Wait4(-1, &ended, 0, nil)
		if pid == leader {
			return exitOf(syscall.WaitStatus(ended))
		}
		if err != nil && !errors.Is(err, unix.EINTR) {
			return driver.Exit{Unknown: true}
		}
	}
}

// reapOne waits for a child to end, and reports whether there was one.
func reapOne() bool {
	_, err := unix.Wait4(-1, nil, 0, nil)
	return err == nil || errors.Is(err, unix.EINTR)
}

func killDescendants(group pgroup.Group) error {
	return pgroup.Kill(func() []pgroup.Process { return pgroup.Descendants(os.Getpid(), group) })
}

// exitOf returns the exit of a process that has just ended with this status.
func exitOf(ended syscall.WaitStatus) driver.Exit {
	if !ended.Signaled() {
		return driver.Exit{Code: ended.ExitStatus(), At: time.Now()}
	}
	return driver.Exit{Code: signalled + int(ended.Signal()), Signal: nameOf(ended.Signal()), At: time.Now()}
}

func nameOf(sig unix.Signal) manifest.Signal {
	name, named := strings.CutPrefix(unix.SignalName(sig), "SIG")
	if !named {
		name = fmt.Sprint(int(sig))
	}
	return manifest.Signal(name)
}
