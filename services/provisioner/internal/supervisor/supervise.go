package supervisor

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-fleet/drover/pkg/manifest"
	"github.com/drover-fleet/drover/services/provisioner/internal/driver"
	"github.com/drover-fleet/drover/services/provisioner/internal/logfile"
	"github.com/drover-fleet/drover/services/provisioner/internal/pgroup"
	"github.com/drover-fleet/drover/services/provisioner/internal/redact"
)

// The descriptors that a supervisor is started with.
const (
	lifelineFD = 3
	// reportFD is closed once the command runs, and first says why if it cannot.
	reportFD = 4
)

const (
	logFileSize = 8 << 20
	// lastOutput bounds the wait for output once the group is empty. Only a
	// process that left the group can hold the pipe open that long.
	lastOutput = time.Second
)

// supervise sees one run through, from the process that [Program.spawn] made.
func supervise(orders *gob.Decoder) error {
	unix.CloseOnExec(lifelineFD)
	unix.CloseOnExec(reportFD)
	// A signal that is meant for everything, as at shutdown, must leave the
	// supervisor to record what it did. These are caught rather than ignored,
	// because the command would inherit an ignored signal.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM)

	var launch Launch
	if err := orders.Decode(&launch); err != nil {
		return fmt.Errorf("reading the launch: %w", err)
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

	logged := make(chan struct{})
	go func() {
		defer close(logged)
		keepLog(folder, output, launch.Secrets)
	}()
	exit := reap(group, func(exit driver.Exit) { signalLeftovers(folder, group, launch.Shell, exit) })
	_ = output.SetReadDeadline(time.Now().Add(lastOutput))
	<-logged
	// Closing the lifeline here wakes the provisioner sooner than exiting would.
	return errors.Join(folder.commit(status{Exit: &exit}), unix.Close(lifelineFD))
}

// begin starts the command, and returns its group and the pipe that it prints to.
func begin(folder Folder, launch Launch) (group pgroup.Group, output *os.File, err error) {
	if err := pgroup.AdoptOrphans(); err != nil {
		return group, nil, err
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return group, nil, err
	}
	defer null.Close()
	output, input, err := os.Pipe()
	if err != nil {
		return group, nil, err
	}
	defer input.Close()

	first := status{Format: journalFormat, Number: launch.Number, Ports: launch.Ports, Shell: launch.Shell, StartedAt: time.Now()}
	if err := errors.Join(folder.commit(first), syncPath(string(folder)), launch.giveStreams(input)); err != nil {
		return group, nil, err
	}
	// In a session of its own the group is out of reach of job control: the kernel
	// drops a TSTP that a process does not handle, and suspends nothing.
	var leader int
	err = launch.spawn(func() (err error) {
		leader, err = syscall.ForkExec(launch.Path, launch.Argv, &syscall.ProcAttr{
			Env:   launch.Env,
			Files: []uintptr{null.Fd(), input.Fd(), input.Fd()},
			Sys:   &syscall.SysProcAttr{Setsid: true, Credential: launch.User},
		})
		return err
	})
	if err != nil {
		return group, nil, fmt.Errorf("cannot run %q: %w", launch.Argv[0], err)
	}
	if group, err = pgroup.Of(leader); err == nil {
		err = folder.note(status{Group: &group})
	}
	if err != nil {
		// With no record of its group, no provisioner could find or stop it.
		_ = unix.Kill(-leader, unix.SIGKILL)
	}
	return group, output, err
}

// keepLog reads output to its end. What cannot be stored is dropped, because the
// command would block if the reading stopped.
func keepLog(folder Folder, output io.Reader, secrets map[string]string) {
	log := logfile.Writer{Dir: folder.Logs(), FileSize: logFileSize}
	defer log.Close()
	lost := 0
	masked := redact.NewWriter(secrets, func(text string) {
		notice := ""
		if lost > 0 {
			notice = fmt.Sprintf("drover: %d bytes of output could not be stored\n", lost)
		}
		if lost += len(text); log.Append(notice+text) == nil {
			lost = 0
		}
	})
	_, _ = io.Copy(masked, output)
	masked.Flush()
}

// reap collects children until the group is empty, and returns how its leader
// ended. It calls leaderGone in between.
func reap(group pgroup.Group, leaderGone func(driver.Exit)) driver.Exit {
	var ended unix.WaitStatus
	for {
		pid, err := unix.Wait4(-1, &ended, 0, nil)
		if pid == group.Leader {
			break
		}
		if err != nil && !errors.Is(err, unix.EINTR) {
			return driver.Exit{Unknown: true}
		}
	}
	exit := ExitOf(syscall.WaitStatus(ended))

	exits := make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)
	leaderGone(exit)
	for group.Alive() {
		select {
		case <-exits:
		case <-time.After(pollInterval): // The last member may be another's child.
		}
		reapOrphans()
	}
	reapOrphans()
	return exit
}

func reapOrphans() {
	for {
		if pid, _ := unix.Wait4(-1, nil, unix.WNOHANG, nil); pid <= 0 {
			return
		}
	}
}

// signalLeftovers signals the processes that outlive their leader. Should a signal fail, the
// group stays alive for all to see, and the provisioner's kill reports why.
func signalLeftovers(folder Folder, group pgroup.Group, shell bool, exit driver.Exit) {
	switch sig, asked := folder.stopSignal(); {
	case asked && !shell:
		_ = group.Signal(sig)
	case !asked && !folder.hookCaused(exit):
		_ = group.Signal(unix.SIGKILL)
	}
}

// ExitOf returns the exit of a process that has just ended with this status.
func ExitOf(ended syscall.WaitStatus) driver.Exit {
	if !ended.Signaled() {
		return driver.Exit{Code: ended.ExitStatus(), At: time.Now()}
	}
	name, named := strings.CutPrefix(unix.SignalName(ended.Signal()), "SIG")
	if !named {
		name = fmt.Sprint(int(ended.Signal()))
	}
	return driver.Exit{Code: 128 + int(ended.Signal()), Signal: manifest.Signal(name), At: time.Now()}
}
