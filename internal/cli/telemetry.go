package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/auth/token"
	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/telemetry"
)

// telemetryFlags say how a process that runs services shows what they do.
type telemetryFlags struct {
	logLevel, logFormat, metricsToken string

	// These are made by start.
	log       *slog.Logger
	telemetry *telemetry.Process
}

func (f *telemetryFlags) register(command *cobra.Command) {
	set := command.Flags()
	set.StringVar(&f.logLevel, "log-level", "info", "debug, info, warn or error")
	set.StringVar(&f.logFormat, "log-format", "text", "text or json")
	set.StringVar(&f.metricsToken, "metrics-token", "", "a bearer `TOKEN` that can read /metrics (default $DROVER_METRICS_TOKEN)")
}

// start makes the log and the telemetry, which the caller must close.
func (f *telemetryFlags) start(stderr io.Writer) (err error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(f.logLevel)); err != nil {
		return badUsage(fmt.Errorf("--log-level %.80q: write debug, info, warn or error", f.logLevel))
	}
	switch options := (&slog.HandlerOptions{Level: level}); f.logFormat {
	case "text":
		f.log = slog.New(slog.NewTextHandler(stderr, options))
	case "json":
		f.log = slog.New(slog.NewJSONHandler(stderr, options))
	default:
		return badUsage(fmt.Errorf("--log-format %.80q: write text or json", f.logFormat))
	}
	f.metricsToken = cmp.Or(f.metricsToken, os.Getenv("DROVER_METRICS_TOKEN"))
	f.telemetry, err = telemetry.Start(context.Background(), f.log)
	return badUsage(err)
}

// metrics answers /metrics on a listener that has no API behind it.
func (f *telemetryFlags) metrics() http.Handler { return f.telemetry.Handler(f.metricsToken, nil) }

// apiMetrics answers /metrics beside the API, to its tokens too if they see every app.
func (f *telemetryFlags) apiMetrics(conn *bus.Conn) http.Handler {
	return f.telemetry.Handler(f.metricsToken, func(ctx context.Context, secret string) bool {
		bearer, err := token.Store{JetStream: conn.JetStream}.Verify(ctx, secret)
		return err == nil && (bearer.Kind == token.Admin || bearer.Kind == token.ReadOnly)
	})
}
