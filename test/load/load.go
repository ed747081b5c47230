// Package load sends steady traffic to a gateway, and counts what became of it.
//
// It needs an app that answers as the puppet does:
//
//	/              status 200, to a POST
//	/stream?for=D  server-sent events for that long, of which the last is named done
//	/live          a WebSocket that answers each message
package load

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	// pace is each client's rest between one exchange and the next.
	pace = 20 * time.Millisecond
	// patience bounds an exchange, so that one which hangs is counted as lost.
	patience = 90 * time.Second
	// errorsKept is how many errors a result holds.
	errorsKept = 10
)

// Config describes the traffic.
type Config struct {
	// URL is the gateway's, such as http://127.0.0.1:8080.
	URL string
	// Requests, Streams and Sockets are how many clients of each kind run at once.
	Requests, Streams, Sockets int
	// Length is how long each stream and each WebSocket lasts.
	Length time.Duration
	// Spread, if set, makes the clients differ: their lengths are evenly spaced from
	// Length to Length plus Spread.
	Spread time.Duration
	// Transport, if set, makes the connections, as into another network namespace.
	Transport *http.Transport
	// Excused, if set, picks the losses that are to be left out of the result.
	Excused func(Loss) bool
}

// A Loss is an exchange that failed or was cut, just now.
type Loss struct {
	Began time.Time
	// Instance is the one that had begun to answer, if any.
	Instance string
}

// A Tally counts the exchanges of one kind.
type Tally struct {
	Finished int
	// Failed ones got no answer, or a bad status.
	Failed int
	// Cut ones began well and were broken off.
	Cut int
}

// A Result is what has become of the traffic.
type Result struct {
	Requests, Streams, Sockets Tally
	// Answers counts the requests that finished, by their bodies.
	Answers map[string]int
	// Errors holds the first few reasons for a failure or a cut.
	Errors []error
}

// Err is nil if nothing failed and nothing was cut.
func (r Result) Err() error { return errors.Join(r.Errors...) }

func (r Result) String() string {
	return fmt.Sprintf("requests %+v, streams %+v, WebSockets %+v", r.Requests, r.Streams, r.Sockets)
}

// A Load is traffic under way. It is safe for concurrent use.
type Load struct {
	Config
	client   *http.Client
	stopping chan struct{}
	stop     func()
	clients  sync.WaitGroup

	mu     sync.Mutex
	result Result
}

// errCut marks an exchange that had begun well.
var errCut = errors.New("cut")

// Start starts the clients, which run until [Load.Stop].
func Start(config Config) *Load {
	transport := cmp.Or(config.Transport, &http.Transport{MaxIdleConnsPerHost: config.Requests + config.Streams})
	l := &Load{Config: config, client: &http.Client{Transport: transport, Timeout: patience}, stopping: make(chan struct{})}
	l.stop = sync.OnceFunc(func() { close(l.stopping) })
	l.result.Answers = map[string]int{}
	l.repeat(config.Requests, &l.result.Requests, l.request)
	l.repeat(config.Streams, &l.result.Streams, l.stream)
	l.repeat(config.Sockets, &l.result.Sockets, l.socket)
	return l
}

// Result returns the counts so far.
func (l *Load) Result() Result {
	l.mu.Lock()
	defer l.mu.Unlock()
	result := l.result
	result.Answers = maps.Clone(result.Answers)
	return result
}

// Stop lets the exchanges that have begun end, and returns the final counts.
func (l *Load) Stop() Result {
	l.stop()
	l.clients.Wait()
	l.client.CloseIdleConnections()
	return l.Result()
}

func (l *Load) repeat(clients int, tally *Tally, exchange func(length time.Duration) (instance string, err error)) {
	for n := range clients {
		length := l.Length + l.Spread*time.Duration(n)/time.Duration(max(1, clients-1))
		l.clients.Go(func() {
			// Clients that began together would all be between two exchanges together.
			for rest := l.Length * time.Duration(n) / time.Duration(clients); ; rest = pace {
				select {
				case <-l.stopping:
					return
				case <-time.After(rest):
					began := time.Now()
					if instance, err := exchange(length); err == nil || l.Excused == nil || !l.Excused(Loss{began, instance}) {
						l.count(tally, err)
					}
				}
			}
		})
	}
}

func (l *Load) count(tally *Tally, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err == nil:
		tally.Finished++
		return
	case errors.Is(err, errCut):
		tally.Cut++
	default:
		tally.Failed++
	}
	if len(l.result.Errors) < errorsKept {
		l.result.Errors = append(l.result.Errors, fmt.Errorf("%s: %w", time.Now().Format("15:04:05.000"), err))
	}
}

// request is a POST, since clients and gateways repeat a GET that fails, which
// would hide the loss.
func (l *Load) request(time.Duration) (string, error) {
	instance, body, err := read(l.client.Post(l.URL+"/", "text/plain", strings.NewReader("hello")))
	if err == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.result.Answers[body]++
	}
	return instance, err
}

func (l *Load) stream(length time.Duration) (string, error) {
	instance, body, err := read(l.client.Get(l.URL + "/stream?for=" + length.String()))
	if err == nil && !strings.Contains(body, "event: done\n") {
		err = fmt.Errorf("%w: a stream ended before its last event", errCut)
	}
	return instance, err
}

func (l *Load) socket(length time.Duration) (instance string, err error) {
	socket, err := Dial(l.URL, l.client)
	if err != nil {
		return "", err
	}
	defer socket.Close()
	for end := time.Now().Add(length); time.Now().Before(end); {
		time.Sleep(5 * pace)
		answer, err := socket.Ask()
		if err != nil {
			return instance, fmt.Errorf("%w: a WebSocket: %w", errCut, err)
		}
		instance = answer
	}
	return instance, nil
}

func read(response *http.Response, err error) (instance, body string, _ error) {
	if err != nil {
		return "", "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	switch path := response.Request.URL.Path; {
	case response.StatusCode != http.StatusOK:
		err = fmt.Errorf("%s: %s: %.200q", path, response.Status, data)
	case err != nil:
		err = fmt.Errorf("%w: %s: %w", errCut, path, err)
	}
	return response.Header.Get("Instance"), string(data), err
}
