// Package runpod is the driver of serverless endpoints at RunPod, on its REST v2.
//
// RunPod has no labels and no idempotency key, and its names need not be unique. So
// an endpoint is ours if it bears the mark among its variables, and by nothing else.
package runpod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/services/provisioner/internal/remote"
)

// A Driver is a [remote.Driver] for one RunPod account.
type Driver struct{ client *client }

// Open checks the settings. It makes no call.
func Open(s Settings) (*Driver, error) {
	if err := s.complete(); err != nil {
		return nil, err
	}
	return &Driver{newClient(s)}, nil
}

// Prepare has nothing to fetch: it is RunPod's workers that pull the image.
func (*Driver) Prepare(context.Context, remote.Request) error { return nil }

// Find looks through all of the account's endpoints for the mark.
func (d *Driver) Find(ctx context.Context, r remote.Request) (string, error) {
	var ids []string
	for e, err := range d.client.endpoints(ctx) {
		if err != nil {
			return "", err
		}
		if e.marked(r) {
			ids = append(ids, e.ID)
		}
	}
	switch len(ids) {
	case 0:
		return "", remote.ErrAbsent
	case 1:
		return ids[0], nil
	default:
		return "", fmt.Errorf("the endpoints %s all bear one mark, as clones do", strings.Join(ids, ", "))
	}
}

func (e endpoint) marked(r remote.Request) bool {
	return r.Mark != "" && e.Env[remote.MarkVariable] == r.Mark
}

// Create makes the endpoint in one call.
func (d *Driver) Create(ctx context.Context, r remote.Request) (string, error) {
	body, want := compare(endpoint{}, r).change, r.Spec.RunPod
	// Left out, a max of 0 would become 3.
	body.Type, body.Workers.Max = types[want.Type], &want.Workers.Max
	if want.Template != "" && want.GPU != nil {
		// Left out, they would be the template's, which no patch can bring back.
		body.GPU.AllowedCUDAVersions = append([]string{}, want.GPU.CUDA...)
	}
	var made endpoint
	if err := d.client.rest(ctx, call{method: http.MethodPost, url: "/serverless", send: body, read: &made, secrets: r.Secrets}); err != nil {
		return "", err
	}
	if !validID.MatchString(made.ID) {
		return "", errors.New("RunPod's answer to a create holds no endpoint's id")
	}
	return made.ID, nil
}

// Update patches the fields in which the endpoint differs, if there are any.
func (d *Driver) Update(ctx context.Context, r remote.Request) error {
	e, err := d.own(ctx, r)
	if err != nil {
		return err
	}
	diff := compare(e, r)
	if len(diff.fields) == 0 {
		return nil
	}
	fmt.Fprintf(r.Log, "patching %s, where %s\n", r.ID, strings.Join(diff.fields, "; "))
	return d.client.rest(ctx, call{method: http.MethodPatch, url: "/serverless/" + r.ID, send: diff.change, secrets: r.Secrets})
}

// own returns the request's endpoint, if it bears the mark.
func (d *Driver) own(ctx context.Context, r remote.Request) (endpoint, error) {
	e, err := d.client.endpoint(ctx, r.ID)
	if err == nil && !e.marked(r) {
		err = remote.ErrNotOurs
	}
	return e, err
}

// Observe reads the endpoint's settings and its health.
func (d *Driver) Observe(ctx context.Context, r remote.Request) (remote.Status, error) {
	e, err := d.own(ctx, r)
	if err != nil {
		return remote.Status{}, err
	}
	status := remote.Status{
		Outputs: map[string]string{"url": d.client.urlOf(r.ID, types[r.Spec.RunPod.Type])},
		Drift:   compare(e, r).fields,
	}
	switch status.Health, status.Reason, err = d.health(ctx, e, r); {
	case errors.Is(err, errLimited) || ctx.Err() != nil:
		// Neither says anything about the endpoint.
		return remote.Status{}, cmp.Or(err, ctx.Err())
	case err != nil:
		status.Health, status.Reason = events.Unhealthy, err.Error()
	}
	return status, nil
}

// Busy counts a queue's jobs, waiting or running, and a load balancer's workers that
// run. With no queue to look at, RunPod may count a worker that has no request.
func (d *Driver) Busy(ctx context.Context, r remote.Request) (int, error) {
	var counts []*int
	if types[r.Spec.RunPod.Type] == typeQueue {
		health, err := d.client.queueHealth(ctx, r.ID)
		if err != nil {
			return 0, err
		}
		counts = []*int{health.Jobs.InQueue, health.Jobs.InProgress}
	} else {
		workers, err := d.client.workerList(ctx, r.ID)
		if err != nil {
			return 0, err
		}
		counts = []*int{workers.Summary.Running}
	}
	total := 0
	for _, count := range counts {
		if count == nil || *count < 0 {
			return 0, errors.New("RunPod's answer does not count the endpoint's work")
		}
		total += *count
	}
	return total, nil
}

// Cool implements [remote.Cooler]. With workers.min at 0, RunPod stops each worker
// once it has been idle for its idle_timeout, and so a load balancer's count reaches 0.
func (d *Driver) Cool(ctx context.Context, r remote.Request) error {
	if want := r.Spec.RunPod; types[want.Type] == typeQueue || want.Workers.Min == 0 {
		return nil
	}
	e, err := d.own(ctx, r)
	if err != nil || e.Workers.Min == warmWorkers(r) {
		return err
	}
	var patch change
	patch.Workers.Min = new(warmWorkers(r))
	fmt.Fprintf(r.Log, "patching %s, to have workers.min %d\n", r.ID, warmWorkers(r))
	return d.client.rest(ctx, call{method: http.MethodPatch, url: "/serverless/" + r.ID, send: patch, secrets: r.Secrets})
}

// Delete cancels whatever jobs the endpoint has.
func (d *Driver) Delete(ctx context.Context, r remote.Request) error {
	if err := d.client.rest(ctx, call{method: http.MethodDelete, url: "/serverless/" + r.ID}); !isGone(err) {
		return err
	}
	return nil
}
