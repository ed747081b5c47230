package remote

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/drover-fleet/drover/pkg/events"
)

// create makes the object, once the intent is on disk. It searches first, which costs one
// call and proves that the object could be found if the answer to the create were lost.
func (s step) create(ctx context.Context) error {
	switch id, err := s.driver.Find(ctx, s.Request); {
	case err == nil:
		return s.adopt(id)
	case !errors.Is(err, ErrAbsent):
		return s.attemptFailed("look for", err)
	case ctx.Err() != nil:
		return ctx.Err()
	}
	backoff, pause := s.pause, s.view.Pause
	intent := Record{Phase: Submitting, Applied: s.instance, Doubt: "the provisioner stopped while it was being created"}
	if err := s.saveRecord(intent, "creating it with the mark %s", s.mark); err != nil {
		return err
	}
	id, err := s.driver.Create(ctx, s.Request)
	switch {
	case err == nil:
		s.view.Reason = "it has been created"
		return s.saveRecord(Record{Phase: Submitted, ID: id, Applied: s.instance, LookUntil: s.lookUntil()}, "its id is %s", id)
	case IsNotSubmitted(err):
		saveErr := s.saveRecord(Record{Phase: Prepared}, "nothing was made: %v", err)
		s.pause, s.view.Pause = backoff, pause
		return errors.Join(s.attemptFailed("create", err), saveErr)
	case ctx.Err() != nil:
		return err
	}
	intent.Doubt = maskAndClip(s.Request.Secrets, "its create has no known outcome: "+err.Error())
	return s.saveRecord(intent, "%s", intent.Doubt)
}

func (s step) lookUntil() time.Time { return time.Now().Add(s.registry.pace.Look) }

func (s step) adopt(id string) error {
	s.view.Reason = "it has been found"
	return s.saveRecord(Record{Phase: Submitted, ID: id, Applied: s.record.Applied, LookUntil: s.lookUntil()}, "adopted %s, which bears the mark", id)
}

// search looks for an object that may have been made. Not finding it proves nothing, so in
// the end only an operator can rule it out. The search goes on meanwhile.
func (s step) search(ctx context.Context) error {
	record := s.record
	if record.LookUntil.IsZero() {
		record.LookUntil = s.lookUntil()
		return s.saveRecord(record, "looking for it for %s", s.registry.pace.Look)
	}
	late := !time.Now().Before(record.LookUntil)
	id, err := s.driver.Find(ctx, s.Request)
	s.notBefore = time.Now().Add(RetryAfter(err))
	switch {
	case err == nil:
		return s.adopt(id)
	case ctx.Err() != nil:
		return ctx.Err()
	case s.resolution != nil:
		return s.resolve(ctx)
	case record.Blocked:
		s.view.Reason, s.view.Pause = record.Doubt, s.registry.pace.Interval
		return nil
	case !late:
		s.view.Health, s.view.Reason = events.Starting, "looking for it, since "+record.Doubt
		s.view.Pause = min(s.view.Pause, time.Until(record.LookUntil))
		return nil
	case errors.Is(err, ErrAbsent):
		record.Doubt += ", and it has not been found"
	default:
		record.Doubt += maskAndClip(s.Request.Secrets, ", and it cannot be looked for: "+err.Error())
	}
	record.Blocked, s.view.Reason = true, record.Doubt
	return s.saveRecord(record, "blocked, because %s", record.Doubt)
}

// resolve acts on an operator's resolution. An id is no proof, so the mark is still
// checked.
func (s step) resolve(ctx context.Context) error {
	if s.resolution.ID == "" {
		s.view.Reason = "an operator said that it was not made"
		return s.saveRecord(Record{Phase: Prepared}, "%s", s.view.Reason)
	}
	_, err := s.driver.Observe(ctx, s.requestFor(s.resolution.ID))
	switch {
	case err == nil:
		return s.adopt(s.resolution.ID)
	case ctx.Err() != nil || IsNotSubmitted(err) && !IsFinal(err):
		return err
	}
	record := s.record
	record.Doubt = maskAndClip(s.Request.Secrets, fmt.Sprintf("it may have been made, and %q, which an operator named, cannot be adopted: %v", s.resolution.ID, err))
	s.view.Reason = record.Doubt
	return s.saveRecord(record, "blocked, because %s", record.Doubt)
}
