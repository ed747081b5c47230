package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/drover-fleet/drover/pkg/events"
)

// mayYetAppear reports whether an object that cannot be seen may be too new to show.
func (s step) mayYetAppear(err error) bool {
	return errors.Is(err, ErrAbsent) && s.record.Phase == Submitted && time.Now().Before(s.record.LookUntil)
}

func lost(err error) bool { return errors.Is(err, ErrAbsent) || errors.Is(err, ErrNotOurs) }

// read observes the object. New variables may name another region or account, so it counts
// as lost only if those that it was last given do not find it either.
func (s step) read(ctx context.Context) (Status, error) {
	s.foundWithOldEnv = false
	r := s.requestFor(s.record.ID)
	status, err := s.driver.Observe(ctx, r)
	if lost(err) && s.record.Applied != s.instance && s.record.Env != nil && !maps.Equal(r.Env, s.record.Env) {
		r.Env = s.record.Env
		status, err = s.driver.Observe(ctx, r)
		s.foundWithOldEnv = err == nil
	}
	return status, err
}

// watch reads the object back, and gives it this instance's config if that is due.
func (s step) watch(ctx context.Context) error {
	record, due := s.record, s.record.Applied != s.instance
	status, err := s.read(ctx)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case s.mayYetAppear(err):
		s.view.Reason = record.ID + " has yet to appear"
		return nil
	case lost(err) && due && s.Goal == Run:
		return s.saveRecord(Record{Phase: Prepared}, "%s is made again, since %v", record.ID, err)
	case lost(err):
		s.view.Health, s.view.Missing, s.view.Drift = events.Unhealthy, true, nil
		s.view.Reason = fmt.Sprintf("%s has gone: %v; the next apply makes another", record.ID, err)
		s.view.Failure = s.view.Reason
		s.slowDown()
		return nil
	case err != nil:
		return s.readFailed(err)
	case s.foundWithOldEnv:
		s.slowDown()
		return s.readFailed(Final(fmt.Errorf("only its earlier variables find %s; list those that move it in replace_on", record.ID)))
	}

	record.Phase = Appeared
	if spec := s.Request.Spec; due && spec.UpdatesTo(spec) {
		s.view.Outputs = map[string]string{"id": record.ID}
		return s.update(ctx, record)
	}
	s.takeStatus(status)
	if record.Applied = s.instance; due || s.record.Phase != Appeared {
		pause := s.view.Pause
		defer func() { s.view.Pause = pause }()
		return s.saveRecord(record, "%s is %s", record.ID, status.Health)
	}
	return nil
}

func (s step) update(ctx context.Context, record Record) error {
	if s.Goal != Run {
		s.slowDown()
		return nil
	}
	if err := s.driver.Update(ctx, s.requestFor(record.ID)); err != nil {
		return s.attemptFailed("update", err)
	}
	record.Applied, s.view.Reason = s.instance, "it has been updated"
	return s.saveRecord(record, "updated %s in place", record.ID)
}

// readFailed counts a read that failed. A rate limit is not counted, since it says nothing
// of the object.
func (s step) readFailed(err error) error {
	err = fmt.Errorf("it cannot be observed: %w", err)
	if IsFinal(err) {
		s.view.Failure = err.Error()
	}
	if RetryAfter(err) == 0 {
		s.readFailures++
	}
	if s.readFailures >= maxFailures || IsFinal(err) {
		s.view.Health = events.Unhealthy
	} else if s.view.Health == events.Healthy {
		s.notBefore = time.Now().Add(RetryAfter(err))
		return nil
	}
	return err
}

func (s step) takeStatus(status Status) {
	s.view.Outputs = map[string]string{}
	maps.Copy(s.view.Outputs, status.Outputs)
	s.view.Outputs["id"], s.view.Drift, s.view.Missing = s.record.ID, status.Drift, false
	if s.readFailures++; status.Health != events.Unhealthy {
		s.readFailures = 0
	} else if s.view.Health == events.Healthy && s.readFailures < maxFailures {
		return
	}
	if s.view.Health == events.Healthy && status.Health == events.Starting {
		s.slowDown()
		return // It is waking.
	}
	s.view.Health, s.view.Reason = status.Health, cmp.Or(status.Reason, "its driver finds it "+string(status.Health))
	if status.Health == events.Healthy {
		s.slowDown()
	}
}

// remove deletes the object if it has just been seen to be ours, and goes on until it has
// been seen to be gone.
func (s step) remove(ctx context.Context) error {
	id := s.record.ID
	_, err := s.read(ctx)
	switch {
	case s.mayYetAppear(err) && s.deleteAgain.IsZero():
		return nil
	case lost(err):
		s.view.Undeleted = ""
		return s.saveRecord(Record{Phase: Deleted}, "%s: %v", id, err)
	case s.resolution != nil && s.resolution.ID == "":
		s.view.Undeleted = ""
		return s.saveRecord(Record{Phase: Deleted}, "an operator said that %s is gone", id)
	case err != nil:
		err = fmt.Errorf("it cannot be observed: %w", err)
	case time.Now().Before(s.deleteAgain):
		return nil
	default:
		err = s.deleteIfIdle(ctx)
	}
	if err != nil && ctx.Err() == nil && RetryAfter(err) == 0 {
		s.view.Undeleted = err.Error()
	}
	return err
}

// deleteIfIdle counts the work once more. Nothing closes a remote object to new work, and
// the count that ended its drain may be hours old.
func (s step) deleteIfIdle(ctx context.Context) error {
	r := s.requestFor(s.record.ID)
	if !s.Forced {
		switch count, err := s.busy(ctx); {
		case err == nil && count > 0:
			return fmt.Errorf("its count of work is now %d, which `drover force %s` would cut", count, s.instance)
		case err != nil && s.MayHaveWork:
			return fmt.Errorf("its work cannot be counted: %w", err)
		}
	}
	if !s.deleteAgain.IsZero() {
		s.view.Undeleted = "it is still there after a delete that succeeded"
	}
	if err := s.driver.Delete(ctx, r); err != nil {
		return err
	}
	s.deleteAgain, s.view.Pause = s.lookUntil(), 0
	s.pause.Reset()
	fmt.Fprintf(s.Request.Log, "drover: deleting %s\n", r.ID)
	return nil
}
