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
	"sync"
)

var errLongHeader = fmt.Errorf("the header is longer than %d bytes", MaxAnswer)

// readers are pooled, since a reader would be a probe's largest allocation.
var readers = sync.Pool{New: func() any { return bufio.NewReader(nil) }}

// A directTransport makes each request on a connection of its own, and in its caller's
// goroutine. An [http.Transport] would start three more, and waking those costs
// more than the request.
type directTransport struct{ Prober }

// RoundTrip implements [http.RoundTripper].
func (d directTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	conn, disconnect, err := d.connect(request.Context())
	if err != nil {
		return nil, err
	}
	reader := readers.Get().(*bufio.Reader)
	end := sync.OnceFunc(func() {
		disconnect()
		reader.Reset(nil)
		readers.Put(reader)
	})
	response, err := exchange(conn, reader, request)
	if err != nil {
		end()
		return nil, err
	}
	response.Body = answerBody{response.Body, end}
	return response, nil
}

func exchange(conn net.Conn, reader *bufio.Reader, request *http.Request) (*http.Response, error) {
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
	return readResponse(conn, reader, request)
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
func readResponse(conn io.Reader, reader *bufio.Reader, request *http.Request) (*http.Response, error) {
	limited := &io.LimitedReader{R: conn, N: MaxAnswer}
	for reader.Reset(limited); ; {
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

// An answerBody closes its connection when it is closed. A response's own body would first
// be read to its end, which may never come. It must not be read afterwards.
type answerBody struct {
	io.Reader
	end func()
}

func (b answerBody) Close() error {
	b.end()
	return nil
}
