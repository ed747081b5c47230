package gateway

import (
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/host/tunnel"
	"github.com/drover-fleet/drover/internal/protocol"
)

// A tunnelled is host h1, behind a gateway that takes tunnels.
type tunnelled struct {
	t       *testing.T
	planner *planner
	gateway *running
	spoke   tunnel.Spoke
}

func startTunnelled(t *testing.T, backend protocol.Backend) *tunnelled {
	t.Parallel()
	h := &tunnelled{t: t, planner: startPlanner(t)}
	h.spoke = tunnel.Spoke{Host: "h1", Key: must(tunnel.LoadKey(t.TempDir())), Allow: func(string) bool { return true }}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	h.gateway = start(t, h.planner.conn, Config{Tunnels: listener, TunnelAddress: listener.Addr().String()})
	h.planner.send(table{"i1": backend, protocol.TunnelEntry("h1"): {Host: "h1", TunnelKey: h.spoke.Key.Public()}})
	return h
}

// open opens a tunnel to where the gateway has told the planner.
func (h *tunnelled) open(ctx context.Context, leave <-chan struct{}) (ended <-chan string) {
	var end protocol.TunnelEnd
	h.planner.locked(func() { end = h.planner.hello.Tunnel })
	opened := must(h.spoke.Open(ctx, end.Address, end.Key))
	return background(func() string { return opened.Serve(ctx, leave).Error() })
}

func TestARequestWaitsForItsHostsTunnel(t *testing.T) {
	h := startTunnelled(t, open(listen(t, says("behind NAT"))))
	held := background(func() string { return post(h.gateway.url, "a body") })
	h.gateway.log.await(t, "its tunnel is down")
	h.gateway.log.await(t, `hosts have no tunnel, and get no requests" hosts=h1`)
	ended := h.open(t.Context(), nil)
	expect(t, <-held, "200 behind NAT")

	h.planner.send(nil, "i1", protocol.TunnelEntry("h1"))
	<-ended
}

func TestATunnelledHostIsNeverDialled(t *testing.T) {
	t.Parallel()
	p := startPlanner(t)
	g := start(t, p.conn, Config{})
	p.send(table{"i1": backendAt("/", listen(t, says("another machine")), 0), protocol.TunnelEntry("h1"): {Host: "h1", TunnelKey: "key"}})
	expect(t, get(g.url), "503 "+errUnavailable.Error())
	g.log.await(t, "--tunnel-addr")
}

func TestSteadyRequestsDoNotKeepALeavingTunnel(t *testing.T) {
	h := startTunnelled(t, open(listen(t, says("ok"))))
	leave := make(chan struct{})
	ended := h.open(t.Context(), leave)
	expect(t, post(h.gateway.url, "a body"), "200 ok")
	h.open(t.Context(), nil)
	close(leave)
	for deadline := time.Now().Add(time.Minute); len(ended) == 0; {
		expect(t, post(h.gateway.url, "a body"), "200 ok")
		if time.Now().After(deadline) {
			t.Fatal("the gateway goes on using the tunnel that is leaving")
		}
	}
}

func TestALostTunnelBreaksOffAResponseThatEndsWithItsConnection(t *testing.T) {
	h := startTunnelled(t, open(listen(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Transfer-Encoding", "identity")
		says("the beginning")(w, r)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})))
	ctx, cut := context.WithCancel(t.Context())
	defer cut()
	h.open(ctx, nil)
	response, err := client.Get(h.gateway.url)
	expect(t, err, nil)
	defer response.Body.Close()
	cut()
	_, err = io.ReadAll(response.Body)
	expect(t, err, io.ErrUnexpectedEOF)
}
