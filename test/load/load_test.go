package load_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/drover-fleet/drover/test/load"
	"github.com/drover-fleet/drover/test/rig"
)

func TestLossesAreCounted(t *testing.T) {
	t.Parallel()
	mux := http.NewServeMux()
	mux.HandleFunc("/stream", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "data: 1\n\n") })
	mux.HandleFunc("/live", func(w http.ResponseWriter, r *http.Request) {
		if conn, err := websocket.Accept(w, r, nil); err == nil {
			_ = conn.CloseNow()
		}
	})
	server := httptest.NewServer(mux)
	defer server.Close()

	traffic := load.Start(load.Config{URL: server.URL, Requests: 1, Streams: 1, Sockets: 1, Length: time.Minute})
	rig.Await(t, "a loss of each kind", func() bool {
		r := traffic.Result()
		return r.Requests.Failed > 0 && r.Streams.Cut > 0 && r.Sockets.Cut > 0
	})
	if r := traffic.Stop(); r.Err() == nil || r.Requests.Finished+r.Streams.Finished+r.Sockets.Finished > 0 {
		t.Errorf("the result is %s, with error %v", r, r.Err())
	}
}

func TestLengthsAreSpread(t *testing.T) {
	t.Parallel()
	var asked sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { asked.Store(r.FormValue("for"), true) }))
	defer server.Close()

	defer load.Start(load.Config{URL: server.URL, Streams: 3, Length: time.Millisecond, Spread: 4 * time.Millisecond}).Stop()
	for _, length := range []string{"1ms", "3ms", "5ms"} {
		rig.Await(t, "a stream of "+length, func() bool {
			_, found := asked.Load(length)
			return found
		})
	}
}
