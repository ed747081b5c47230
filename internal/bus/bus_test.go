package bus_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/events"
)

func TestCallTellsRefusalsFromAbsence(t *testing.T) {
	t.Parallel()
	nc := bustest.Start(t).Connect().NATS
	if _, err := bus.Call[string](t.Context(), nc, "repeat", 1); !errors.Is(err, nats.ErrNoResponders) {
		t.Errorf("with nobody there: %v", err)
	}
	_, err := bus.Handle(nc, "repeat", func(in bus.Incoming[int, string]) {
		if in.Request < 0 {
			in.Refuse(errors.New("too few"))
			return
		}
		in.Reply(strings.Repeat("a", in.Request))
	})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := bus.Call[string](t.Context(), nc, "repeat", 3); got != "aaa" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	for request, want := range map[float64]string{-1: "too few", 0.5: "reading the request", 2 << 20: "maximum payload"} {
		_, err := bus.Call[string](t.Context(), nc, "repeat", request)
		if !protocol.Refused(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("asking for %v: %v, want a refusal with %q", request, err, want)
		}
	}
}

func TestAnOutageEndsWaitsAndKeepsNoMessage(t *testing.T) {
	t.Parallel()
	server := bustest.Start(t)
	conn := server.Connect()
	ctx, cancel := conn.WhileConnected(t.Context())
	defer cancel()
	server.Stop()
	<-ctx.Done()
	if cause := context.Cause(ctx); !strings.Contains(cause.Error(), "was lost") {
		t.Errorf("the cause is %v", cause)
	}
	if conn.NATS.Publish("late", nil) == nil {
		t.Error("a message was kept for later")
	}
	server.Resume()
	bustest.Eventually(t, "the connection to return", conn.NATS.IsConnected)
}

func TestProvisionKeepsAnOperatorsLimits(t *testing.T) {
	t.Parallel()
	conn := bustest.Start(t).Connect()
	stream, err := conn.JetStream.Stream(t.Context(), events.Stream)
	if err != nil {
		t.Fatal(err)
	}
	config := stream.CachedInfo().Config
	config.MaxAge = time.Hour
	if _, err := conn.JetStream.UpdateStream(t.Context(), config); err != nil {
		t.Fatal(err)
	}
	if err := conn.Provision(t.Context()); err != nil {
		t.Fatal(err)
	}
	if info, err := stream.Info(t.Context()); err != nil || info.Config.MaxAge != time.Hour {
		t.Errorf("got %+v, %v", info, err)
	}
}

// A signal is a log that says when it has been written to.
type signal chan struct{}

func (s signal) Write(p []byte) (int, error) {
	close(s)
	return len(p), nil
}

func TestAwaitProvisionOutlastsAnOutage(t *testing.T) {
	t.Parallel()
	server := bustest.Start(t)
	conn := server.Connect()
	if err := conn.JetStream.DeleteStream(t.Context(), events.Stream); err != nil {
		t.Fatal(err)
	}
	server.Stop()
	bustest.Eventually(t, "the connection to drop", conn.NATS.IsReconnecting)
	warned, done := make(signal), make(chan error, 1)
	go func() { done <- conn.AwaitProvision(t.Context(), slog.New(slog.NewTextHandler(warned, nil))) }()
	select {
	case <-warned:
	case err := <-done:
		t.Fatalf("it returned %v while NATS was away", err)
	}
	server.Resume()
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	if _, err := conn.JetStream.Stream(t.Context(), events.Stream); err != nil {
		t.Error(err)
	}
}

func TestAClusterThatNeverAnswersIsNamedAsTheCause(t *testing.T) {
	t.Parallel()
	nc := bustest.Start(t).ConnectLossy().NATS
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err := bus.Retry(ctx, nc, func(ctx context.Context) (string, error) { return bus.Call[string](ctx, nc, "nobody", 1) })
	if !errors.Is(err, bus.ErrUnsettled) {
		t.Errorf("got %v", err)
	}
}
