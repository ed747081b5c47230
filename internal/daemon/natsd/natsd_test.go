package natsd

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
)

func config(t *testing.T, addr, password string) Config {
	return Config{Addr: addr, Dir: t.TempDir(), Password: password, Log: slog.New(slog.DiscardHandler)}
}

func start(t *testing.T) *Server {
	t.Helper()
	s, err := Start(config(t, "127.0.0.1:0", "p@ss/w:rd"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Stop)
	return s
}

func TestCredentialsAreNeeded(t *testing.T) {
	t.Parallel()
	s := start(t)
	nc, err := nats.Connect(s.URL)
	if err != nil {
		t.Fatal(err)
	}
	nc.Close()
	for _, credentials := range []string{"", "drover@", "drover:wrong@"} {
		t.Run(credentials, func(t *testing.T) {
			t.Parallel()
			// The refusal comes once the server has given up on an access service.
			_, err := nats.Connect("nats://"+credentials+s.current.Load().Addr().String(), nats.Timeout(time.Minute))
			if !errors.Is(err, nats.ErrAuthorization) {
				t.Error(err)
			}
		})
	}
}

func TestEveryWriteIsSynced(t *testing.T) {
	t.Parallel()
	if !start(t).current.Load().JetStreamConfig().SyncAlways {
		t.Error("JetStream runs without sync always")
	}
}

func TestStartNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	for want, config := range map[string]Config{
		"needs a password":       config(t, "127.0.0.1:0", ""),
		"missing port":           config(t, "127.0.0.1", "p"),
		"0 to 65535":             config(t, "127.0.0.1:-1", "p"),
		"address already in use": config(t, start(t).current.Load().Addr().String(), "p"),
	} {
		if _, err := Start(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
