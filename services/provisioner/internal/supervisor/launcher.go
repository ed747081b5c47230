package supervisor

import (
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// sparePrefix begins the name of a spare's lifeline, and of no instance's folder.
	sparePrefix = ".spare-"
	// headStart is how long a command has the processors before the next spare loads.
	headStart = 20 * time.Millisecond
)

// A Launcher starts supervisors. Loading the program takes longer than all the
// rest of a start, so after each it keeps a spare loaded for the next.
type Launcher struct {
	Program

	mu     sync.Mutex
	spare  *recruit
	closed bool
}

// post returns a supervisor that holds the folder's lifeline and awaits its orders.
func (l *Launcher) post(folder Folder) (*recruit, error) {
	if spare := l.takeSpare(); spare != nil {
		if os.Rename(spare.lifeline, folder.lifeline()) == nil {
			// Someone may have killed it while it waited.
			if held, _ := folder.supervised(); held {
				return spare, nil
			}
		}
		spare.discharge()
	}
	return l.recruit(folder.lifeline())
}

func (l *Launcher) takeSpare() (spare *recruit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	spare, l.spare = l.spare, nil
	return spare
}

func (l *Launcher) restockSoon(dir string) { time.AfterFunc(headStart, func() { l.restock(dir) }) }

// restock makes sure of a spare, whose lifeline waits in dir. Without one, the
// next start is only slower.
func (l *Launcher) restock(dir string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.spare != nil || l.closed {
		return
	}
	// A provisioner that was killed has left its spare's.
	left, _ := fs.Glob(os.DirFS(dir), sparePrefix+"*")
	for _, name := range left {
		_ = os.Remove(filepath.Join(dir, name))
	}
	l.spare, _ = l.recruit(filepath.Join(dir, sparePrefix+rand.Text()))
}

// Close ends the spare, as the end of this process would.
func (l *Launcher) Close() error {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	if spare := l.takeSpare(); spare != nil {
		spare.discharge()
	}
	return nil
}

// A recruit is a supervisor that has yet to get its orders. It exits if they end
// before they are whole.
type recruit struct {
	cmd      *exec.Cmd
	lifeline string
	orders   io.WriteCloser
	report   *os.File
}

// recruit starts a supervisor that holds a new lifeline at this path.
func (p Program) recruit(path string) (*recruit, error) {
	lifeline, err := makeLifeline(path)
	if err != nil {
		return nil, err
	}
	defer lifeline.Close()
	report, reporter, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer reporter.Close()

	cmd := p.command(context.Background(), modeRun)
	cmd.Dir = "/" // A spare keeps no folder in use.
	cmd.ExtraFiles = []*os.File{lifelineFD - 3: lifeline, reportFD - 3: reporter}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	orders, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		report.Close()
		return nil, fmt.Errorf("starting the supervisor: %w", err)
	}
	return &recruit{cmd, path, orders, report}, nil
}

func makeLifeline(path string) (*os.File, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := unix.Mkfifo(path, 0o600); err != nil {
		return nil, &fs.PathError{Op: "mkfifo", Path: path, Err: err}
	}
	// Opening it for writing alone would wait for a reader.
	return os.OpenFile(path, os.O_RDWR, 0)
}

// order gives r its launch, and returns its report. Without one, the journal tells
// what happened, even if the orders did not get through.
func (r *recruit) order(launch Launch) (refusal string) {
	defer r.report.Close()
	_ = gob.NewEncoder(r.orders).Encode(launch)
	r.orders.Close()
	text, _ := io.ReadAll(r.report)
	return string(text)
}

// discharge ends a supervisor that has had no orders, and so has nothing to record.
func (r *recruit) discharge() {
	r.report.Close()
	_ = r.cmd.Process.Kill()
	_ = r.cmd.Wait()
	_ = os.Remove(r.lifeline)
}
