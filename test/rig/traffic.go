package rig

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/pkg/events"
	"github.com/drover-fleet/drover/test/load"
)

// Routed is an overlay that sends every request to web, whose grace is far
// shorter than the streams of [Fleet.Load].
const Routed = "resources: {web: {ports: {http: {route: /}}, stop: {grace: 500ms}}}"

// Gateway returns the URL of the gateway in `drover up`.
func (f *Fleet) Gateway() string { return f.Setting("DROVER_GATEWAY") }

// ServeGateway starts a gateway in a process of its own, and returns its URL.
func (f *Fleet) ServeGateway(name string, flags ...string) (*Process, string) {
	f.t.Helper()
	p := f.Serve(append([]string{"gateway", "--name", name}, flags...)...)
	url := regexp.MustCompile(`listens" url=(\S+)`).FindStringSubmatch(p.Stderr())
	if url == nil {
		f.t.Fatalf("%s has not logged its URL", p)
	}
	return p, url[1]
}

// AwaitRoute waits until a gateway passes requests to a puppet with this tag.
func (f *Fleet) AwaitRoute(gateway, tag string) {
	f.t.Helper()
	Await(f.t, gateway+" to reach "+tag, func() bool {
		_, body := Get(gateway)
		return body == tag
	})
}

// Load sends requests, streams and WebSockets through a gateway that has a route
// for them. Its finish ends that, and fails the test if any was lost.
func (f *Fleet) Load(gateway string) (traffic *load.Load, finish func()) {
	f.t.Helper()
	f.AwaitRoute(gateway, "v1")
	traffic = load.Start(load.Config{URL: gateway, Requests: 2, Streams: 4, Sockets: 4, Length: 1200 * time.Millisecond})
	f.t.Cleanup(func() { traffic.Stop() })
	Await(f.t, "traffic of each kind", func() bool {
		r := traffic.Result()
		return r.Err() != nil || min(r.Requests.Finished, r.Streams.Finished, r.Sockets.Finished) > 0
	})
	return traffic, func() {
		f.t.Helper()
		r := traffic.Stop()
		if f.t.Log(r); r.Err() != nil {
			f.t.Errorf("work was lost:\n%v", r.Err())
		}
	}
}

// A Call is a WebSocket that keeps one instance busy until it is closed.
type Call struct {
	load.Socket
	Instance string
	fleet    *Fleet
}

// Call opens a WebSocket through a gateway, to a puppet with this tag.
func (f *Fleet) Call(gateway, tag string) Call {
	f.t.Helper()
	f.AwaitRoute(gateway, tag)
	socket, err := load.Dial(gateway, nil)
	Check(f.t, err)
	f.t.Cleanup(socket.Close)
	instance, err := socket.Ask()
	Check(f.t, err)
	return Call{socket, instance, f}
}

// Finish hangs up, and fails the test if the call had been cut.
func (c Call) Finish() {
	c.fleet.t.Helper()
	if _, err := c.Ask(); err != nil {
		c.fleet.t.Fatalf("the call to %s was cut: %v", c.Instance, err)
	}
	c.Close()
}

// AwaitBlocked waits until status shows a draining instance that waits for
// something with these words, and returns it.
func (f *Fleet) AwaitBlocked(words string) events.Instance {
	f.t.Helper()
	blocked := func(i events.Instance) bool { return strings.Contains(strings.Join(i.WaitingFor, "; "), words) }
	status := f.AwaitStatus(fmt.Sprintf("a drain to wait for %q", words), func(s client.Status) bool {
		return slices.ContainsFunc(s.Instances, blocked)
	})
	return status.Instances[slices.IndexFunc(status.Instances, blocked)]
}

// AwaitNote waits until the journal has a line, such as "quiet web v1 local-1".
func (f *Fleet) AwaitNote(line string) {
	f.t.Helper()
	Await(f.t, fmt.Sprintf("%q in the journal", line), func() bool { return slices.Contains(f.Journal(), line) })
}

// Post returns the tag and host of the puppet that answers, or else why none did.
// It soon gives up, since the request may have gone to a machine that is cut off.
func Post(url string) string {
	client := http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Post(url, "", nil)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body) // Half an answer names no puppet.
	return string(answer)
}
