package reporter

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/drover-fleet/drover/internal/storage/objects"
	"github.com/drover-fleet/drover/internal/text/names"
)

// keptPerApp counts ended releases, newest by when they ended. So a long release
// outlives any number that are rejected while it runs.
const keptPerApp = 100

// prune removes the reports that are no longer kept.
func (s *shelf) prune(ctx context.Context) error {
	if s.ended == nil {
		if err := s.survey(ctx); err != nil {
			return err
		}
	}
	for app, ended := range s.ended {
		if len(ended) <= keptPerApp {
			continue
		}
		newestFirst := slices.SortedFunc(maps.Keys(ended), func(a, b string) int {
			return cmp.Or(ended[b].Compare(ended[a]), cmp.Compare(b, a))
		})
		for _, release := range newestFirst[keptPerApp:] {
			if err := s.remove(ctx, app, release); err != nil {
				return err
			}
			delete(ended, release)
		}
	}
	return nil
}

// survey learns what earlier reporters stored, and clears what they left half
// written.
func (s *shelf) survey(ctx context.Context) error {
	all, err := s.bucket.List(ctx)
	if err != nil {
		return err
	}
	s.ended = map[string]map[string]time.Time{}
	for _, stored := range all {
		s.track(stored)
	}
	return s.bucket.Tidy(ctx)
}

// track notes a stored report, if it is one of ours and has ended.
func (s *shelf) track(stored objects.Object) {
	app := stored.Metadata[metaApp]
	at, err := time.Parse(time.RFC3339Nano, stored.Metadata[metaEndedAt])
	if err != nil || !names.Valid(app) || !names.Valid(stored.Name) {
		return
	}
	if s.ended[app] == nil {
		s.ended[app] = map[string]time.Time{}
	}
	s.ended[app][stored.Name] = at
}

// remove takes the files first, since only the object would bring it back to them.
func (s *shelf) remove(ctx context.Context, app, release string) error {
	if err := os.RemoveAll(s.folder(app, release)); err != nil {
		return err
	}
	stored, err := s.bucket.Stat(ctx, release)
	if err == nil {
		err = s.bucket.Delete(ctx, stored)
	}
	if errors.Is(err, objects.ErrNotFound) {
		return nil
	}
	return err
}
