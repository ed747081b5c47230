package probe

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
)

var errLongHeader = fmt.Errorf("the header is longer than %d bytes", MaxAnswer)

// A direct makes each request on a connection of its own, and in its caller's
// goroutine. An [http.Transport] would start three more, and waking those costs
// more than the request.
type direct struct{ Prober }

// RoundTrip implements [http.RoundTripper].
func (d direct) RoundTrip(request *http.Request) (*http.Response, error) {
	conn, disconnect, err := d.connect(request.Context())
	if err != nil {
		return nil, err
	}
	response, err := exchange(conn, request)
	if err != nil {
		disconnect()
		return nil, err
	}
	response.Body = answerBody{response.Body, disconnect}
	return response, nil
}

func exchange(conn net.Conn, request *http.Request) (*http.Response, error) {
	if request.URL.Scheme == "https" {
		// No certificate names an instance's address. The server still needs the
		// name, to choose which one to show.
		name := (&url.URL{Host: cmp.Or(request.Host, request.URL.Host)}).Hostname()
		secure := tls.Client(conn, &tls.Config{InsecureSkipVerify: true, ServerName: name})
		if err := secure.Handshake(); err != nil {
			return nil, err
		}
		conn = secure
	}
	last := *request
	last.Close = true
	if last.Body == nil || last.Body == http.NoBody {
		if err := writeRequest(conn, &last); err != nil {
			return nil, err
		}
	} else {
		// A server may answer without reading a body. Its answer then decides, and
		// the write ends with the connection.
		go writeRequest(conn, &last) //nolint:errcheck // If it fails and nothing is answered, so does the read.
	}
	return readResponse(conn, request)
}

// writeRequest sends it in one piece, and from a buffer no larger than it needs.
func writeRequest(conn io.Writer, request *http.Request) error {
	var text bytes.Buffer
	if err := request.Write(&text); err != nil {
		return err
	}
	_, err := text.WriteTo(conn)
	return err
}

// readResponse passes over interim responses, such as 100 Continue.
func readResponse(conn io.Reader, request *http.Request) (*http.Response, error) {
	limited := &io.LimitedReader{R: conn, N: MaxAnswer}
	for reader := bufio.NewReader(limited); ; {
		response, err := http.ReadResponse(reader, request)
		switch {
		case err != nil && limited.N == 0:
			return nil, errLongHeader
		case err != nil:
			return nil, err
		case response.StatusCode/100 != 1 || response.StatusCode == http.StatusSwitchingProtocols:
			limited.N = math.MaxInt64
			return response, nil
		}
	}
}

// An answerBody is closed by hanging up, where a response's own would first be read
// to an end that may never come.
type answerBody struct {
	io.Reader
	disconnect func()
}

func (b answerBody) Close() error {
	b.disconnect()
	return nil
}
