package tunnel

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/disk"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
}

// listen calls handle with each connection, and returns its address.
func listen(t *testing.T, handle func(*net.TCPConn)) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn.(*net.TCPConn))
			}()
		}
	}()
	return listener.Addr().String()
}

func echo(conn *net.TCPConn) { _, _ = io.Copy(conn, conn) }

func wantEcho(t *testing.T, conn net.Conn) {
	t.Helper()
	if err := writeLine(conn, "hello"); err != nil {
		t.Fatal(err)
	}
	if line, err := readLine(conn); line != "hello" {
		t.Fatalf("the echo is %q, %v", line, err)
	}
}

// A pair is a hub, and the spoke of host h1 that it admits.
type pair struct {
	t            *testing.T
	hub          *Hub
	address, key string
	spoke        Spoke
}

func newPair(t *testing.T) *pair {
	t.Parallel()
	listener, key := must(net.Listen("tcp", "127.0.0.1:0")), must(LoadKey(t.TempDir()))
	p := &pair{
		t: t, hub: NewHub(slog.New(slog.DiscardHandler), func(string) {}), address: listener.Addr().String(), key: key.Public(),
		spoke: Spoke{Host: "h1", Key: must(LoadKey(t.TempDir())), Allow: func(string) bool { return true }},
	}
	p.hub.Admit(map[string]string{"h1": p.spoke.Key.Public()})
	done := make(chan error)
	go func() { done <- p.hub.Serve(t.Context(), listener, key) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	return p
}

type served struct {
	leave, ended chan struct{}
	cut          func()
}

func (p *pair) open() served {
	ctx, cut := context.WithCancel(p.t.Context())
	s := served{leave: make(chan struct{}), ended: make(chan struct{}), cut: cut}
	tunnel := must(p.spoke.Open(ctx, p.address, p.key))
	go func() {
		defer close(s.ended)
		_ = tunnel.Serve(ctx, s.leave) // It always has a reason.
	}()
	p.t.Cleanup(func() { <-s.ended })
	return s
}

func (p *pair) dial(address string) net.Conn {
	conn := must(p.hub.Dial(p.t.Context(), "h1", address))
	p.t.Cleanup(func() { conn.Close() })
	return conn
}

func (p *pair) awaitDown() {
	bustest.Eventually(p.t, "the tunnel to be missed", func() bool { return slices.Equal(p.hub.Missing(), []string{"h1"}) })
}

func TestStreamsArriveWholeAndHalfClose(t *testing.T) {
	p := newPair(t)
	p.open()
	address := listen(t, echo)
	var streams sync.WaitGroup
	for _, size := range []int{0, 1, 64 << 10, 256<<10 + 1, 6 << 20} {
		conn, sent := p.dial(address).(*conn), make([]byte, size)
		rand.Read(sent)
		streams.Go(func() {
			_, err := conn.Write(sent)
			if err := errors.Join(err, conn.CloseWrite()); err != nil {
				t.Error(err)
			}
		})
		streams.Go(func() {
			if got, err := io.ReadAll(conn); err != nil || !bytes.Equal(got, sent) {
				t.Errorf("%d of %d bytes came back, with error %v", len(got), size, err)
			}
		})
	}
	streams.Wait()
}

func TestEachEndAcceptsOnlyTheKeyThatItWasTold(t *testing.T) {
	p := newPair(t)
	other := must(LoadKey(t.TempDir()))
	_, err := p.spoke.Open(t.Context(), p.address, other.Public())
	wantError(t, err, "does not have the gateway's key")
	for _, spoke := range []Spoke{{Host: "h1", Key: other}, {Host: "h2", Key: p.spoke.Key}} {
		_, err = spoke.Open(t.Context(), p.address, p.key)
		wantError(t, err, "did not accept this host")
	}
	if _, err := p.hub.Dial(t.Context(), "h1", listen(t, echo)); !errors.Is(err, ErrDown) {
		t.Fatalf("got %v, want ErrDown", err)
	}
}

func TestAHostThatIsNoLongerAdmittedLosesItsTunnel(t *testing.T) {
	p := newPair(t)
	tunnel := p.open()
	conn := p.dial(listen(t, echo))
	p.hub.Admit(map[string]string{"h1": p.spoke.Key.Public(), "h2": "another"})
	wantEcho(t, conn)

	p.hub.Admit(nil)
	<-tunnel.ended
	_, err := io.ReadAll(conn)
	wantError(t, err, "broke")
	_, err = p.spoke.Open(t.Context(), p.address, p.key)
	wantError(t, err, "did not accept this host")
}

func TestADialFailsWithTheHostsReason(t *testing.T) {
	p := newPair(t)
	private := listen(t, func(*net.TCPConn) { t.Error("the host connected to an address that is not allowed") })
	p.spoke.Allow = func(address string) bool { return address != private }
	p.open()
	_, err := p.hub.Dial(t.Context(), "h1", private)
	wantError(t, err, "none of its instances")

	// The port of a connection's own end is taken, and nothing listens on it.
	unused := must(net.Dial("tcp", listen(t, echo)))
	defer unused.Close()
	_, err = p.hub.Dial(t.Context(), "h1", unused.LocalAddr().String())
	wantError(t, err, "connection refused")
	wantEcho(t, p.dial(listen(t, echo)))
}

func TestAStalledStreamStallsNoOtherAndIsResetOnClosing(t *testing.T) {
	p := newPair(t)
	p.open()
	var sent atomic.Int64
	ended := make(chan struct{})
	stalled := p.dial(listen(t, func(conn *net.TCPConn) {
		defer close(ended)
		for chunk := make([]byte, 32<<10); ; sent.Add(int64(len(chunk))) {
			if _, err := conn.Write(chunk); err != nil {
				return
			}
		}
	}))
	bustest.Eventually(t, "more than a window to be sent", func() bool { return sent.Load() > 512<<10 })
	address := listen(t, echo)
	for range 50 {
		wantEcho(t, p.dial(address))
	}
	stalled.Close()
	<-ended
}

func TestClosingDeliversWhatWasWrittenAndEndsARead(t *testing.T) {
	p := newPair(t)
	p.open()
	got, read := make(chan string), make(chan error)
	conn := p.dial(listen(t, func(conn *net.TCPConn) { got <- string(must(io.ReadAll(conn))) }))
	go func() {
		_, err := conn.Read(make([]byte, 1))
		read <- err
	}()
	must(io.WriteString(conn, "last words"))
	conn.Close()
	if err := <-read; !errors.Is(err, net.ErrClosed) {
		t.Errorf("the read ended with %v", err)
	}
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a later read ended with %v", err)
	}
	if text := <-got; text != "last words" {
		t.Errorf("the instance got %q", text)
	}
}

func TestABreakNeverLooksLikeAnEnd(t *testing.T) {
	p := newPair(t)
	tunnel := p.open()
	crashed := p.dial(listen(t, func(conn *net.TCPConn) {
		must(readLine(conn))
		abort(conn)
	}))
	must(io.WriteString(crashed, "crash\n"))
	_, err := io.ReadAll(crashed)
	wantError(t, err, "broke")

	conn := p.dial(listen(t, echo))
	wantEcho(t, conn)
	tunnel.cut()
	_, err = io.ReadAll(conn)
	wantError(t, err, "broke")
	p.awaitDown()
}

func TestALeavingTunnelEndsWithItsLastStream(t *testing.T) {
	p := newPair(t)
	old, address := p.open(), listen(t, echo)
	long := p.dial(address)
	close(old.leave)
	p.awaitDown()
	p.open()
	later := p.dial(address)
	wantEcho(t, long)
	long.Close()
	<-old.ended
	wantEcho(t, later)
}

func TestBothEndsNoticeATunnelThatHasGoneDead(t *testing.T) {
	if testing.Short() {
		t.Skip("this test waits for a ping to time out")
	}
	p := newPair(t)
	// A relay that passes on nothing more, and closes nothing, is a NAT that forgot.
	hub, legs := p.address, make(chan [2]net.Conn, 1)
	p.address = listen(t, func(host *net.TCPConn) {
		gateway := must(net.Dial("tcp", hub))
		defer gateway.Close()
		legs <- [2]net.Conn{host, gateway}
		go func() { _, _ = io.Copy(gateway, host) }()
		_, _ = io.Copy(host, gateway)
		<-t.Context().Done()
	})
	tunnel := p.open()
	wantEcho(t, p.dial(listen(t, echo)))
	for _, leg := range <-legs {
		_ = leg.SetReadDeadline(time.Now()) // The waits below fail if this does.
	}
	p.awaitDown()
	<-tunnel.ended
}

func TestAKeyIsMadeOnceAndKeptPrivate(t *testing.T) {
	t.Parallel()
	dir, keys := filepath.Join(t.TempDir(), "new"), make([]string, 8)
	var makers sync.WaitGroup
	for n := range keys {
		makers.Go(func() { keys[n] = must(LoadKey(dir)).Public() })
	}
	makers.Wait()
	if len(slices.Compact(keys)) != 1 {
		t.Errorf("the keys differ: %q", keys)
	}
	path := filepath.Join(dir, keyFile)
	if mode := must(os.Stat(path)).Mode(); mode != 0o600 {
		t.Errorf("the key has mode %v", mode)
	}
	if err := os.Truncate(path, 5); err != nil {
		t.Fatal(err)
	}
	if restored := must(LoadKey(dir)).Public(); restored != keys[0] {
		t.Errorf("the key came back from its spare as %q", restored)
	}
	disk.RemoveSpare(path)
	if err := os.Truncate(path, 5); err != nil {
		t.Fatal(err)
	}
	_, err := LoadKey(dir)
	wantError(t, err, "is damaged")
}
