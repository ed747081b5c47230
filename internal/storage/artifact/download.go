package artifact

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"time"
)

// stallTimeout is how long a download may go without data. One that is slow
// may take as long as it needs.
const stallTimeout = 30 * time.Second

var errBadURL = errors.New("the URL is not a valid http or https one")

var client = &http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
	if len(via) >= 10 {
		return errors.New("too many redirects")
	}
	next.Header.Del("Referer") // It would hand a signed query to the next server.
	return nil
}}

func download(ctx context.Context, address string, patience time.Duration, open destination) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(patience, func() { cancel(fmt.Errorf("the download stalled: no data for %s", patience)) })
	defer stall.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil || request.URL.Scheme != "http" && request.URL.Scheme != "https" {
		return errBadURL
	}
	// Otherwise a tar.gz labelled "Content-Encoding: gzip" would come unzipped.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := client.Do(request)
	if err != nil {
		return redact(ctx, err)
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	case response.ContentLength > maxSize:
		return errOversize
	}
	w, err := open(response.ContentLength)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.MultiWriter(w, watchdog{stall, patience}), response.Body)
	switch {
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the server ended the download early")
	}
	return err
}

// A watchdog puts its timer off with every write.
type watchdog struct {
	timer    *time.Timer
	patience time.Duration
}

func (w watchdog) Write(p []byte) (int, error) {
	w.timer.Reset(w.patience)
	return len(p), nil
}

// quotedURL matches a quoted string that may hold a query or userinfo.
var quotedURL = regexp.MustCompile(`"(?:[^"\\]|\\.)*[?@](?:[^"\\]|\\.)*"`)

// redact returns the cause of a failed request. The client's error quotes the
// URL, and the cause within it may quote the target of a redirect.
func redact(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if quotedURL.MatchString(err.Error()) {
		return errors.New(quotedURL.ReplaceAllString(err.Error(), `"…"`))
	}
	return err
}
