package remote

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/drover-fleet/drover/pkg/events"
)

// create makes the thing, once the intent is on disk. Looking first costs one call,
// and shows that a lost answer could be made up for before there is one.
func (s step) create(ctx context.Context) error {
	switch id, err := s.driver.Find(ctx, s.Request); {
	case err == nil:
		return s.adopt(id)
	case !errors.Is(err, ErrAbsent):
		return s.refused("look for", err)
	case ctx.Err() != nil:
		return ctx.Err()
	}
	backoff, pause := s.pause, s.view.Pause
	intent := Record{Phase: Submitting, Applied: s.instance, Doubt: "the provisioner stopped while it was being created"}
	if err := s.note(intent, "creating it with the mark %s", s.mark); err != nil {
		return err
	}
	id, err := s.driver.Create(ctx, s.Request)
	switch {
	case err == nil:
		s.view.Reason = "it has been created"
		return s.note(Record{Phase: Submitted, ID: id, Applied: s.instance, LookUntil: s.lookUntil()}, "its id is %s", id)
	case IsNotSubmitted(err):
		saveErr := s.note(Record{Phase: Prepared}, "nothing was made: %v", err)
		s.pause, s.view.Pause = backoff, pause
		return errors.Join(s.refused("create", err), saveErr)
	case ctx.Err() != nil:
		return err
	}
	intent.Doubt = clean(s.Request.Secrets, "its create has no known outcome: "+err.Error())
	return s.note(intent, "%s", intent.Doubt)
}

func (s step) lookUntil() time.Time { return time.Now().Add(s.registry.pace.Look) }

func (s step) adopt(id string) error {
	s.view.Reason = "it has been found"
	return s.note(Record{Phase: Submitted, ID: id, Applied: s.record.Applied, LookUntil: s.lookUntil()}, "adopted %s, which bears the mark", id)
}

// look searches for a thing that may have been made. Not finding it proves nothing,
// so in the end only an operator can rule it out. The search goes on meanwhile.
func (s step) look(ctx context.Context) error {
	record := s.record
	if record.LookUntil.IsZero() {
		record.LookUntil = s.lookUntil()
		return s.note(record, "looking for it for %s", s.registry.pace.Look)
	}
	late := !time.Now().Before(record.LookUntil)
	id, err := s.driver.Find(ctx, s.Request)
	s.notBefore = time.Now().Add(RetryAfter(err))
	switch {
	case err == nil:
		return s.adopt(id)
	case ctx.Err() != nil:
		return ctx.Err()
	case s.word != nil:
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
		record.Doubt += clean(s.Request.Secrets, ", and it cannot be looked for: "+err.Error())
	}
	record.Blocked, s.view.Reason = true, record.Doubt
	return s.note(record, "blocked, because %s", record.Doubt)
}

// resolve acts on an operator's word. An id is no proof, so the mark is still checked.
func (s step) resolve(ctx context.Context) error {
	if s.word.ID == "" {
		s.view.Reason = "an operator said that it was not made"
		return s.note(Record{Phase: Prepared}, "%s", s.view.Reason)
	}
	_, err := s.driver.Observe(ctx, s.about(s.word.ID))
	switch {
	case err == nil:
		return s.adopt(s.word.ID)
	case ctx.Err() != nil || IsNotSubmitted(err) && !IsFinal(err):
		return err
	}
	record := s.record
	record.Doubt = clean(s.Request.Secrets, fmt.Sprintf("it may have been made, and %q, which an operator named, cannot be adopted: %v", s.word.ID, err))
	s.view.Reason = record.Doubt
	return s.note(record, "blocked, because %s", record.Doubt)
}
