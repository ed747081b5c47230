package gateway

import (
	"errors"
	"log"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// bufferSize is one TLS record or HTTP/2 frame. Each open stream holds a buffer.
	bufferSize = 16 << 10
	// maxStale is how many connections a request may find closed before it gives up.
	maxStale = 3
)

// A proxy is the handler of every request.
type proxy struct {
	router  *router
	rewrite func(*httputil.ProxyRequest)
	buffers bufferPool
	metrics *metrics
	log     *slog.Logger
	httpLog *log.Logger
	// A backend that fails under load must not flood the log.
	dialWarnings, requestWarnings rate.Sometimes
}

func newProxy(router *router, config Config) *proxy {
	return &proxy{
		router:          router,
		rewrite:         trustedProxies(config.TrustedProxies).rewrite,
		metrics:         newMetrics(config.Telemetry, router),
		log:             config.Log,
		httpLog:         slog.NewLogLogger(config.Log.Handler(), slog.LevelDebug),
		dialWarnings:    rate.Sometimes{Interval: time.Second},
		requestWarnings: rate.Sometimes{Interval: time.Second},
	}
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodConnect {
		http.Error(w, "CONNECT is not supported", http.StatusNotImplemented)
		return
	}
	t := &trip{proxy: p, w: w, in: r}
	// ReverseProxy returns, or panics, only when a stream or a WebSocket has ended.
	defer t.release()
	reverse := httputil.ReverseProxy{Rewrite: p.rewrite, Transport: t, ErrorHandler: t.fail, BufferPool: &p.buffers, ErrorLog: p.httpLog}
	reverse.ServeHTTP(w, r)
}

// A trip is the state of one request on its way through the gateway.
type trip struct {
	*proxy
	w  http.ResponseWriter
	in *http.Request
	// upstream is where the request is counted, if anywhere.
	upstream *upstream
}

// RoundTrip tries backends until one may have seen the request.
func (t *trip) RoundTrip(out *http.Request) (*http.Response, error) {
	ctx, to, arrived := t.in.Context(), destinationOf(t.in.Host, t.in.URL.Path), time.Now()
	for stale := 0; ; t.release() {
		u, err := t.router.acquire(ctx, to, arrived)
		if err != nil {
			return nil, err
		}
		t.upstream = u
		var try attempt
		response, err := try.send(u, t.in, out)
		if err == nil {
			t.metrics.answered(response.StatusCode, arrived)
			t.prepare(response, try.body)
			return response, nil
		}
		if _, ok := errors.AsType[dialError](err); ok {
			t.metrics.dialFailures.Inc()
			t.router.unreachable(u)
			t.dialWarnings.Do(func() { t.log.Warn("cannot reach an instance", "instance", u.instance, "host", u.host, "error", err) })
		} else {
			stale++
		}
		if stale > maxStale || !try.withdraw() {
			return nil, err
		}
	}
}

// prepare turns off what net/http would otherwise do to a proxied response.
func (t *trip) prepare(response *http.Response, body *retryableBody) {
	if _, ok := response.Header["Content-Type"]; !ok {
		t.w.Header()["Content-Type"] = nil // net/http would guess one.
	}
	if t.in.ProtoMajor == 1 && body != nil && body.state.Load() != bodyRead {
		// On answering, net/http would discard the part of the request's body that the backend
		// has yet to read. As that may never be read, the connection is not fit for another
		// request.
		_ = http.NewResponseController(t.w).EnableFullDuplex() // Every HTTP/1 response can.
		t.w.Header().Set("Connection", "close")
	}
}

func (t *trip) release() {
	if t.upstream != nil {
		t.router.release(t.upstream)
		t.upstream = nil
	}
}

// fail answers in fixed words, since an error may name an address.
func (t *trip) fail(w http.ResponseWriter, _ *http.Request, err error) {
	switch {
	case errors.Is(err, errNoRoute):
		t.metrics.noRoute.Inc()
		http.Error(w, errNoRoute.Error(), http.StatusNotFound)
	case errors.Is(err, errUnavailable):
		t.metrics.unavailable.Inc()
		w.Header().Set("Retry-After", "1")
		http.Error(w, errUnavailable.Error(), http.StatusServiceUnavailable)
	case t.in.Context().Err() != nil:
		t.metrics.abandoned.Inc()
		// Returning without an answer would send a 200.
		panic(http.ErrAbortHandler)
	case t.upstream == nil:
		t.metrics.bad.Inc()
		http.Error(w, "this request cannot be forwarded", http.StatusBadRequest)
	default:
		t.metrics.broken.Inc()
		t.requestWarnings.Do(func() {
			t.log.Warn("a request got no answer", "instance", t.upstream.instance, "host", t.upstream.host, "error", err)
		})
		http.Error(w, "the instance did not answer", http.StatusBadGateway)
	}
}

// A bufferPool holds arrays, which go in and out of a pool with no allocation.
type bufferPool struct{ pool sync.Pool }

func (b *bufferPool) Get() []byte {
	if buffer, ok := b.pool.Get().(*[bufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, bufferSize)
}

func (b *bufferPool) Put(buffer []byte) { b.pool.Put((*[bufferSize]byte)(buffer)) }
