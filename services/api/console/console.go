// Package console serves the web console's files. They hold nothing of the fleet:
// the page asks the HTTP API for that, with a token that it keeps itself. Since
// there is no cookie, a page of another origin has no credentials to borrow.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"
)

//go:embed static
var files embed.FS

// policy lets the page load only its own files and call only its own origin. With
// no trusted type allowed, the browser refuses to turn any string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// mediaTypes stands in for the machine's own table, which may call a module plain text.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Handler returns the handler of the console's files.
func Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { serve(w, r, "/index.html") })
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) { serve(w, r, r.URL.Path) })
	return mux
}

// Link returns the address that signs in at an API. The token is in the fragment,
// which a browser sends to no server.
func Link(api, token string) string { return api + "/#token=" + token }

func serve(w http.ResponseWriter, r *http.Request, name string) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Frame-Options", "DENY")
	content, err := files.ReadFile("static" + name)
	if err != nil {
		http.Error(w, "there is no such page; the console is at / and the API under /v1/", http.StatusNotFound)
		return
	}
	// Asking each time keeps a browser from mixing the files of two versions.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	header.Set("Content-Type", mediaTypes[path.Ext(name)])
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
