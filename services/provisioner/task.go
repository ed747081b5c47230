package provisioner

import "context"

// A task does one slow thing at a time on behalf of an instance's goroutine,
// which must stay free for orders. The zero value is idle.
type task[Result any] struct {
	// done is nil while the task is idle. Whoever receives from it calls finish.
	done   chan Result
	cancel context.CancelFunc
}

func (t *task[Result]) idle() bool { return t.done == nil }

func (t *task[Result]) begin(ctx context.Context, do func(context.Context) Result) {
	done := make(chan Result, 1)
	ctx, t.cancel = context.WithCancel(ctx)
	t.done = done
	go func() { done <- do(ctx) }()
}

func (t *task[Result]) finish() {
	t.cancel()
	t.done = nil
}

// abort calls off what is under way, if anything is, and waits for its result.
func (t *task[Result]) abort(take func(Result)) {
	if !t.idle() {
		t.cancel()
		take(<-t.done)
	}
}
