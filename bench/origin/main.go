// Origin is the instance behind each proxy. It does as little as it can, to
// leave the processors to the proxy.
package main

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"time"
)

// eventEvery is the time between a stream's events.
const eventEvery = 2 * time.Second

func main() {
	http.HandleFunc("/{$}", func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err != nil {
			return
		}
		w.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(w, "hello") // The client checks it.
	})
	http.HandleFunc("GET /stream", stream)
	server := http.Server{Addr: net.JoinHostPort(os.Getenv("DROVER_ADDRESS"), os.Getenv("PORT")), ConnContext: resetOnClose}
	log.Fatal(server.ListenAndServe())
}

func stream(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	for tick := time.Tick(eventEvery); ; {
		if _, err := io.WriteString(w, "data: more\n\n"); err != nil || http.NewResponseController(w).Flush() != nil {
			return
		}
		select {
		case <-tick:
		case <-r.Context().Done():
			return
		}
	}
}

// resetOnClose keeps the ports of one round from lingering into the next.
func resetOnClose(ctx context.Context, conn net.Conn) context.Context {
	_ = conn.(*net.TCPConn).SetLinger(0) // It fails only on one that has been reset.
	return ctx
}
