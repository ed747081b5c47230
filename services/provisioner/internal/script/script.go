// Package script is the driver that makes a server, or anything else that has a
// command line, with a resource's own scripts.
package script

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/drover-fleet/drover/services/provisioner/internal/remote"
)

// exitTryAgain is EX_TEMPFAIL, by which a script says that it changed nothing.
const exitTryAgain = 75

// Prepare makes sure that the bundle holds each script.
func (d *Driver) Prepare(ctx context.Context, r remote.Request) error {
	dir, err := d.unpack(ctx, r)
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s := r.Spec.Script
	for _, name := range []string{s.Create, s.Observe, s.Destroy, cmp.Or(s.Update, s.Create)} {
		if info, err := os.Stat(filepath.Join(dir, workFolder, name)); err != nil || !info.Mode().IsRegular() || info.Mode()&0o100 == 0 {
			return fmt.Errorf("its bundle has no executable file %q", name)
		}
	}
	return nil
}

// Find runs observe with no id.
func (d *Driver) Find(ctx context.Context, r remote.Request) (string, error) {
	r.ID = ""
	a, err := d.observe(ctx, r)
	if errors.Is(err, remote.ErrNotOurs) {
		err = remote.ErrAbsent
	}
	return a.ID, err
}

// Create runs create. Failing is no proof that it made nothing, unless it says so.
func (d *Driver) Create(ctx context.Context, r remote.Request) (string, error) {
	output, err := d.run(ctx, r, "create", r.Spec.Script.Create)
	a, answerErr := parseAnswer(output)
	switch {
	case remote.IsNotSubmitted(err) || ctx.Err() != nil && err != nil:
		return "", err
	case answerErr == nil && a.State == absent:
		// The script may have printed that after a check of its own, before it went on to
		// create the object.
		if id, err := d.Find(ctx, r); err == nil {
			return id, nil
		}
		return "", remote.Final(errors.New(cmp.Or(a.Reason, "create says that it made nothing")))
	case err != nil:
		return "", err
	case answerErr != nil:
		return "", fmt.Errorf("create %w", answerErr)
	case a.ID == "":
		return "", errors.New("create answered with no id")
	}
	return a.ID, nil
}

// Update runs update.
func (d *Driver) Update(ctx context.Context, r remote.Request) error {
	_, err := d.run(ctx, r, "update", r.Spec.Script.Update)
	return err
}

// Observe runs observe. An answer with no mark may have gone by the id alone, which is no
// proof, so a search by the mark has to find the same object.
func (d *Driver) Observe(ctx context.Context, r remote.Request) (remote.Status, error) {
	a, err := d.observe(ctx, r)
	if err == nil && a.Mark == nil {
		var found string
		// A list may lag, so this does not say that it is absent, or another's.
		if found, err = d.Find(ctx, r); errors.Is(err, remote.ErrAbsent) || err == nil && found != r.ID {
			err = fmt.Errorf("observe gives no mark for %q, and a search by the mark does not find it", r.ID)
		}
	}
	return remote.Status{Health: healths[a.State], Reason: a.Reason, Outputs: a.Outputs, Drift: a.Drift}, err
}

// Busy runs observe.
func (d *Driver) Busy(ctx context.Context, r remote.Request) (int, error) {
	a, err := d.observe(ctx, r)
	return a.Busy, err
}

// Delete runs destroy.
func (d *Driver) Delete(ctx context.Context, r remote.Request) error {
	_, err := d.run(ctx, r, "destroy", r.Spec.Script.Destroy)
	return err
}

func (d *Driver) observe(ctx context.Context, r remote.Request) (answer, error) {
	output, err := d.run(ctx, r, "observe", r.Spec.Script.Observe)
	if err != nil {
		return answer{}, err
	}
	switch a, err := parseAnswer(output); {
	case err != nil:
		return a, fmt.Errorf("observe %w", err)
	case a.State == absent:
		return a, remote.ErrAbsent
	case a.State == "" || a.ID == "":
		return a, errors.New(`observe must answer with an id and a state, or with {"state": "absent"}`)
	case a.Mark != nil && *a.Mark != r.Mark:
		return a, remote.ErrNotOurs
	case r.ID != "" && a.ID != r.ID:
		// This is no proof that the one we made is gone, nor that the other is ours.
		return a, fmt.Errorf("observe was asked about %q, and answered about %q", r.ID, a.ID)
	default:
		return a, nil
	}
}
