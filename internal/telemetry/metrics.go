package telemetry

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Handler serves the process's metrics to the bearer of token, unless that is "",
// and of any other that verify accepts, unless that is nil.
func (p *Process) Handler(token string, verify func(ctx context.Context, token string) bool) http.Handler {
	metrics := promhttp.HandlerFor(p.registry, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError, ErrorLog: slog.NewLogLogger(p.log.Handler(), slog.LevelWarn),
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, offered, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if strings.EqualFold(scheme, "Bearer") && offered != "" && (same(offered, token) || verify != nil && verify(r.Context(), offered)) {
			metrics.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, "metrics need a bearer token, such as the one that this process has in DROVER_METRICS_TOKEN", http.StatusUnauthorized)
	})
}

// same takes as long whatever the secret's length and content.
func same(offered, secret string) bool {
	a, b := sha256.Sum256([]byte(offered)), sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}

const (
	maxLabelValues = 200
	// overflow is no name that a user can give.
	overflow = "_other"
)

// A Label bounds the values of a label that holds names which users choose. The
// zero Label is ready for use.
type Label struct {
	mu   sync.Mutex
	seen map[string]bool
}

// Of returns name, or "_other" once too many others have come before it.
func (l *Label) Of(name string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.seen[name] && len(l.seen) == maxLabelValues {
		return overflow
	}
	if l.seen == nil {
		l.seen = map[string]bool{}
	}
	l.seen[name] = true
	return name
}
