package runpodtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// specFile is where RunPod's OpenAPI file is looked for, from the root of the checkout.
const specFile = "../shared/specs/runpod-v2-openapi.json"

// A spec holds the schemas of RunPod's OpenAPI file. A nil one accepts everything.
type spec struct {
	Paths map[string]struct{ Get, Post, Patch, Delete *operation }

	mu       sync.Mutex
	compiler *jsonschema.Compiler
}

type operation struct {
	Responses map[string]struct {
		Ref string `json:"$ref"`
	}
}

var loadSpec = sync.OnceValues(func() (*spec, error) {
	root, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	for ; root != filepath.Dir(root); root = filepath.Dir(root) {
		if _, err := os.Stat(filepath.Join(root, "go.work")); err == nil {
			break
		}
	}
	data, err := os.ReadFile(filepath.Join(root, specFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	s := &spec{compiler: jsonschema.NewCompiler()}
	s.compiler.AssertFormat()
	return s, cmp.Or(json.Unmarshal(data, s), s.compiler.AddResource("runpod.json", doc))
})

// operation returns a route's operation and its place in the file, or nil.
func (s *spec) operation(route string) (op *operation, pointer string) {
	if s == nil {
		return nil, ""
	}
	method, path, _ := strings.Cut(route, " ")
	item := s.Paths[path]
	op = map[string]*operation{"GET": item.Get, "POST": item.Post, "PATCH": item.Patch, "DELETE": item.Delete}[method]
	return op, "#/paths/" + url.PathEscape(strings.ReplaceAll(path, "/", "~1")) + "/" + strings.ToLower(method)
}

func (s *spec) checkRequest(route string, body []byte) error {
	op, pointer := s.operation(route)
	if op == nil || route != Create && route != Patch {
		return nil
	}
	return s.validate(pointer+"/requestBody/content/application~1json/schema", body)
}

func (s *spec) checkAnswer(route string, a answer) error {
	op, pointer := s.operation(route)
	if op == nil {
		return nil
	}
	status, media := strconv.Itoa(a.status), "application~1json"
	response, listed := op.Responses[status]
	switch {
	case a.status >= http.StatusBadRequest:
		if media = "application~1problem+json"; !listed {
			status = "default"
		}
	case !listed:
		return fmt.Errorf("status %d is not listed", a.status)
	case a.status == http.StatusNoContent:
		return nil
	}
	return s.validate(cmp.Or(response.Ref, pointer+"/responses/"+status)+"/content/"+media+"/schema", a.body)
}

func (s *spec) validate(pointer string, body []byte) error {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	schema, err := s.compiler.Compile("runpod.json" + pointer) // It compiles each only once.
	if err != nil {
		return err
	}
	return schema.Validate(value)
}
