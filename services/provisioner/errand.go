package provisioner

import "context"

// An errand does one slow thing at a time on behalf of an instance's goroutine,
// which must stay free for orders. The zero value is idle.
type errand[Result any] struct {
	// done is nil while the errand is idle. Whoever receives from it calls finish.
	done   chan Result
	cancel context.CancelFunc
}

func (e *errand[Result]) idle() bool { return e.done == nil }

func (e *errand[Result]) begin(ctx context.Context, do func(context.Context) Result) {
	done := make(chan Result, 1)
	ctx, e.cancel = context.WithCancel(ctx)
	e.done = done
	go func() { done <- do(ctx) }()
}

func (e *errand[Result]) finish() {
	e.cancel()
	e.done = nil
}

// abort calls off what is under way, if anything is, and waits for its result.
func (e *errand[Result]) abort(take func(Result)) {
	if !e.idle() {
		e.cancel()
		take(<-e.done)
	}
}
