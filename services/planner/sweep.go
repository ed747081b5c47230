package planner

import (
	"context"
	"time"

	"github.com/drover-fleet/drover/internal/bus/wait"
	"github.com/drover-fleet/drover/internal/storage/artifact"
)

// sweepEvery also gives a new planner time to take in the manifests that waited for it.
const sweepEvery = time.Minute

// sweep deletes the uploads that no kept spec refers to, until ctx ends.
func (t *term) sweep(ctx context.Context) error {
	for {
		wait.For(ctx, sweepEvery)
		answer := make(chan map[string]bool, 1)
		t.arrive(ctx, func(*batch) { answer <- t.neededUploads() })
		select {
		case <-ctx.Done():
			return ctx.Err()
		case needed := <-answer:
			if err := artifact.Sweep(ctx, t.Conn.JetStream, needed, time.Now()); err != nil && ctx.Err() == nil {
				t.Log.Warn("deleting old uploads", "error", err)
			}
		}
	}
}

func (t *term) neededUploads() map[string]bool {
	needed := map[string]bool{}
	for _, app := range t.state.Apps {
		for _, spec := range app.Specs {
			needed[spec.Artifact.SHA256] = true
		}
	}
	return needed
}
