package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/drover-fleet/drover/internal/auth/token"
	"github.com/drover-fleet/drover/internal/operator/rest"
	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/text/names"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// maxBody has room for the largest manifest and the event around it.
const maxBody = manifest.MaxSize + 512<<10

// A call is one request and its answer.
type call struct {
	*http.Request
	route  route
	query  url.Values
	secret string
	token  token.Token

	// mu lets a stream's keep-alives share w with its events.
	mu       sync.Mutex
	w        http.ResponseWriter
	answered bool
	status   int
}

// parseQuery refuses a parameter that the route does not take, since a mistyped filter would
// otherwise pick everything.
func (c *call) parseQuery() (err error) {
	if c.query, err = url.ParseQuery(c.URL.RawQuery); err != nil {
		return problemf(http.StatusBadRequest, "the query: %v", err)
	}
	for name, values := range c.query {
		n := slices.IndexFunc(c.route.query, func(p parameter) bool { return p.name == name })
		if n < 0 {
			return problemf(http.StatusBadRequest, "%s has no parameter %.80q", c.route.path, name)
		}
		if err := c.route.query[n].check(values); err != nil {
			return problemf(http.StatusBadRequest, "parameter %s: %v", name, err)
		}
	}
	return nil
}

func (p parameter) check(values []string) error {
	switch _, notCount := strconv.ParseUint(values[0], 10, 63); {
	case p.schema != "array" && len(values) > 1:
		return errors.New("give it once")
	case p.schema == "integer" && notCount != nil:
		return errors.New("write a whole number, 0 or more")
	case p.schema == "boolean" && values[0] != "true" && values[0] != "false":
		return errors.New("write true or false")
	case p == byFormat && values[0] != "json" && values[0] != "markdown":
		return errors.New("write json or markdown")
	}
	return nil
}

// number returns an integer parameter, which parseQuery has checked.
func (c *call) number(name string, otherwise int) int {
	if n, err := strconv.Atoi(c.query.Get(name)); err == nil {
		return n
	}
	return otherwise
}

// list returns a parameter that may be repeated, or hold values between commas.
func (c *call) list(name string) []string {
	return strings.FieldsFunc(strings.Join(c.query[name], ","), func(r rune) bool { return r == ',' })
}

func (c *call) traceParent() string { return protocol.TraceParent(c.Header.Get(rest.TraceParent)) }

// checkName refuses a name that could not be one, before it gets into a subject.
func checkName(what, name string) error {
	if err := names.Check(what, name); name != "" && err != nil {
		return rest.NewProblem(http.StatusBadRequest, err.Error())
	}
	return nil
}

var errTooLarge = problemf(http.StatusRequestEntityTooLarge, "the limit for a manifest is %d MiB", manifest.MaxSize>>20)

func (c *call) readBody() ([]byte, error) {
	if c.ContentLength > maxBody {
		return nil, errTooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(c.w, c.Body, maxBody))
	switch {
	case is[*http.MaxBytesError](err):
		return nil, errTooLarge
	case err != nil:
		return nil, problemf(http.StatusBadRequest, "reading the body: %v", err)
	}
	return body, nil
}

// decode reads a JSON body, where an empty body counts as an empty object.
func decode[T any](c *call) (value T, err error) {
	body, err := c.readBody()
	if err != nil || len(body) == 0 {
		return value, err
	}
	return decodeStrictly[T]("the body", body)
}

// decodeStrictly refuses unknown fields: a mistyped "only" would release everything.
func decodeStrictly[T any](what string, text []byte) (value T, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&value); err != nil {
		return value, problemf(http.StatusBadRequest, "%s: %.200v", what, err)
	}
	if _, err := decoder.Token(); err != io.EOF {
		return value, problemf(http.StatusBadRequest, "%s: there is more than one JSON value", what)
	}
	return value, nil
}
