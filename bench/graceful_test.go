package bench

import (
	"fmt"
	"net"
	"os"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/testkit/dockertest"
	"github.com/drover-fleet/drover/test/rig"
)

// gracefulPath is where an image has the app.
const gracefulPath = "/graceful"

// gracefulImage returns the tag of an image of the app.
func gracefulImage(b *testing.B, engine *dockertest.Engine) string {
	b.Helper()
	program, err := os.ReadFile(buildHelper(b, "graceful"))
	rig.Check(b, err)
	return engine.Image("graceful", dockertest.Files{gracefulPath: program})
}

// A witness hears from the app when it started and when it got its stop signal,
// by the app's own reading of the clock.
type witness struct {
	net.PacketConn
	b *testing.B
}

func newWitness(b *testing.B) witness {
	b.Helper()
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	rig.Check(b, err)
	b.Cleanup(func() { conn.Close() })
	return witness{conn, b}
}

// next waits for the next word, which must be this one, and returns its time.
func (w witness) next(verb, tag string) time.Time {
	w.b.Helper()
	rig.Check(w.b, w.SetReadDeadline(time.Now().Add(rig.Patience)))
	word := make([]byte, 100)
	n, _, err := w.ReadFrom(word)
	rig.Check(w.b, err)
	var at int64
	if _, err := fmt.Sscanf(string(word[:n]), verb+" "+tag+" %d", &at); err != nil {
		w.b.Fatalf("the app said %q, want %s %s", word[:n], verb, tag)
	}
	return time.Unix(0, at)
}
