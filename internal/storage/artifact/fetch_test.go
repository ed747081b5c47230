package artifact

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/pkg/manifest"
)

func anyRoom(int64) error { return nil }

// served returns an artifact with the checksum of "content", at a URL full of secrets.
func served(t *testing.T, handler http.HandlerFunc) manifest.Artifact {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return manifest.Artifact{
		URL:    "http://secret:secret@" + server.Listener.Addr().String() + "/shop?signature=secret",
		SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte("content"))),
	}
}

func TestFetchFollowsRedirectsAndKeepsBytesAsSent(t *testing.T) {
	a := served(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Referer() != "" {
			t.Errorf("got referer %s", r.Referer())
		}
		if r.URL.Path == "/shop" {
			http.Redirect(w, r, "/moved", http.StatusFound)
			return
		}
		w.Header().Set("Content-Encoding", "gzip")
		fmt.Fprint(w, "content")
	})
	dir := t.TempDir()
	must(t, Fetch(t.Context(), nil, a, filepath.Join(dir, "a"), anyRoom))
	wantFiles(t, dir, map[string]string{"a": "content"})
}

func TestFailedFetchNamesItsCauseAndLeavesNothing(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"404 Not Found":  http.NotFound,
		"wrong checksum": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "other") },
		"4 GiB":          func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "5000000000") },
		"early":          func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "7") },
		"EOF":            func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"redirects":      func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.RequestURI, http.StatusFound) },
		"Location": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/%zz?signature=secret")
			w.WriteHeader(http.StatusFound)
		},
	} {
		t.Run(want, func(t *testing.T) {
			dir := t.TempDir()
			err := Fetch(t.Context(), nil, served(t, handler), filepath.Join(dir, "a"), anyRoom)
			wantError(t, err, want)
			wantError(t, err, "/shop")
			if strings.Contains(err.Error(), "secret") {
				t.Errorf("the error shows a secret: %v", err)
			}
			wantFiles(t, dir, nil)
		})
	}
}

func TestFetchAsksForRoom(t *testing.T) {
	a := served(t, func(w http.ResponseWriter, _ *http.Request) { _ = http.NewResponseController(w).Flush() })
	full := errors.New("the disk is full")
	err := Fetch(t.Context(), nil, a, filepath.Join(t.TempDir(), "a"), func(size int64) error { return fmt.Errorf("%d: %w", size, full) })
	if !errors.Is(err, full) {
		t.Errorf("got %v, want %v", err, full)
	}
	wantError(t, err, "-1: ")
}

func TestStalledDownloadIsGivenUp(t *testing.T) {
	for _, answers := range []bool{false, true} {
		a := served(t, func(w http.ResponseWriter, r *http.Request) {
			if answers {
				_ = http.NewResponseController(w).Flush()
			}
			<-r.Context().Done()
		})
		wantError(t, download(t.Context(), a.URL, 100*time.Millisecond, func(int64) (io.Writer, error) { return io.Discard, nil }), "stalled")
	}
}
