package docker

import (
	"context"
	"io"
	"time"
)

const (
	// stallPoll is how often a command whose output is held up is checked for its end.
	stallPoll = 200 * time.Millisecond
	// aheadChunk is the size of a read, and aheadChunks how many are kept for a slow reader.
	aheadChunk, aheadChunks = 32 << 10, 256
	// leftInPipes is more than the pipes between a command and the engine can hold.
	leftInPipes = 2 << 20
)

// readAhead returns a reader of a command's output that may be as slow as it likes.
//
// Two seconds after a command has ended, the engine drops the output that is still in its
// pipes, and reports the exit code as if all were well. So a slow reader holds the output
// back only while running says that the command is sure to be running.
func readAhead(ctx context.Context, output io.Reader, running func() bool) io.Reader {
	r := &aheadReader{chunks: make(chan []byte, aheadChunks), taken: make(chan struct{}, 1)}
	go func() {
		defer close(r.chunks)
		r.err = r.fill(ctx, output, running)
	}()
	return r
}

type aheadReader struct {
	chunks chan []byte
	// taken says that there are fewer chunks than before.
	taken chan struct{}
	// err is why there are no more chunks.
	err  error
	rest []byte
}

func (r *aheadReader) fill(ctx context.Context, output io.Reader, running func() bool) error {
	poll := time.NewTicker(stallPoll)
	defer poll.Stop()
	// owed is how much is to be read whether or not the reader keeps up.
	for owed := 0; ; {
		chunk := make([]byte, aheadChunk)
		n, err := output.Read(chunk)
		select {
		case r.chunks <- chunk[:n]:
		case <-ctx.Done():
			return ctx.Err()
		}
		if err != nil {
			return err
		}
		for owed = max(0, owed-n); owed == 0 && len(r.chunks) > 1; {
			select {
			case <-r.taken:
			case <-poll.C:
				if !running() {
					owed = leftInPipes
				}
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

func (r *aheadReader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		chunk, open := <-r.chunks
		if !open {
			return 0, r.err
		}
		r.rest = chunk
		select {
		case r.taken <- struct{}{}:
		default:
		}
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
