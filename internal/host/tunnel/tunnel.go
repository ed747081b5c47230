// Package tunnel lets a gateway connect to a host that it cannot dial.
//
// The host's [Spoke] dials the gateway's [Hub]. They meet over TLS 1.3, each
// accepting only the key that it was told to expect, and run yamux inside it.
//
// The hub opens a stream for each connection, and begins it with a line that holds
// the address. The spoke answers with an empty line once it has connected, or with
// the reason why it has not. A stream that the spoke opens says that it is leaving:
// the hub then opens no more, and ends the tunnel when the others have ended.
//
// A hub whose port has passed to a successor sends [referral] in place of an address. The
// spoke then opens another tunnel, and goes on serving this one.
package tunnel

import (
	"errors"
	"io"
	"math"
	"time"

	"github.com/libp2p/go-yamux/v5"
)

const (
	// protocol is negotiated in the handshake, so that another can follow it.
	protocol = "drover-tunnel/1"
	referral = "successor"
	// stepTimeout bounds a handshake, a line, and the answer to a ping.
	stepTimeout = 10 * time.Second
	// pingAfter is how long a tunnel may be quiet. NATs forget after 30 s or more.
	pingAfter = 5 * time.Second
	// maxWindow is the most that one stalled stream holds in memory.
	maxWindow = 4 << 20
	maxLine   = 512
)

// muxConfig is for libp2p's yamux which, unlike the original, can reset a stream
// and tells a tunnel that broke from a stream that ended.
func muxConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.KeepAliveInterval, config.ConnectionWriteTimeout = pingAfter, stepTimeout
	config.MaxIncomingStreams, config.MaxStreamWindowSize = math.MaxUint32, maxWindow
	config.LogOutput = io.Discard
	return config
}

func writeLine(w io.Writer, line string) error {
	_, err := io.WriteString(w, line+"\n")
	return err
}

// readLine reads nothing beyond the line.
func readLine(r io.Reader) (string, error) {
	var line [maxLine]byte
	for n := range line {
		if _, err := io.ReadFull(r, line[n:n+1]); err != nil {
			return "", err
		}
		if line[n] == '\n' {
			return string(line[:n]), nil
		}
	}
	return "", errors.New("the other end of the tunnel sent a line that is too long")
}
