package planner

import (
	"errors"
	"time"
)

var errStuck = errors.New("it is stuck in one decision")

// A watchdog fires when one stretch of computing outlasts its patience. It does not watch
// waits for work or for NATS, which have limits of their own. Only a term's own goroutine
// may call its methods.
type watchdog struct {
	patience time.Duration
	timer    *time.Timer
	// fired holds a token once a stretch has lasted too long.
	fired chan struct{}
}

func newWatchdog(patience time.Duration) *watchdog {
	w := &watchdog{patience: patience, fired: make(chan struct{}, 1)}
	w.timer = time.AfterFunc(patience, func() {
		select {
		case w.fired <- struct{}{}:
		default:
		}
	})
	w.timer.Stop()
	return w
}

// watch runs work that does not wait for anything.
func (w *watchdog) watch(work func()) {
	w.timer.Reset(w.patience)
	defer w.timer.Stop()
	work()
}
