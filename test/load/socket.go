package load

import (
	"context"
	"net/http"

	"github.com/coder/websocket"
)

// A Socket is one WebSocket to /live. It is work in flight until it is closed.
type Socket struct{ conn *websocket.Conn }

// Dial opens a socket through the gateway at url. The client may be nil.
func Dial(url string, client *http.Client) (Socket, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, _, err := websocket.Dial(ctx, url+"/live", &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // Dial closes it.
	return Socket{conn}, err
}

// Ask sends a message and returns the answer, which shows that the instance lives.
func (s Socket) Ask() (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := s.conn.Write(ctx, websocket.MessageText, []byte("ping")); err != nil {
		return "", err
	}
	_, answer, err := s.conn.Read(ctx)
	return string(answer), err
}

// Close hangs up.
func (s Socket) Close() { _ = s.conn.CloseNow() }
