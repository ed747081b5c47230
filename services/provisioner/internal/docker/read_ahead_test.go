package docker

import (
	"bytes"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestOutputIsTakenFromTheEngineAsSoonAsItsCommandEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		output := make([]byte, 1<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(output)
		engine, command := io.Pipe()
		var ended, taken atomic.Bool
		go func() {
			_, _ = command.Write(output)
			taken.Store(true)
			command.Close()
		}()
		reader := readAhead(t.Context(), engine, func() bool { return !ended.Load() })
		if time.Sleep(time.Minute); taken.Load() {
			t.Error("a stalled reader does not hold a running command back")
		}
		ended.Store(true)
		if time.Sleep(time.Second); !taken.Load() {
			t.Error("output is left with the engine, which is about to drop it")
		}
		if got, err := io.ReadAll(reader); err != nil || !bytes.Equal(got, output) {
			t.Errorf("got %d of %d bytes, %v", len(got), len(output), err)
		}
	})
}
