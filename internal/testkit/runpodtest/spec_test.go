package runpodtest

import (
	"net/http"
	"strings"
	"testing"
)

func TestRequestsAndAnswersAreHeldAgainstTheSpec(t *testing.T) {
	s := Start(t)
	if s.spec == nil {
		t.Skip("RunPod's OpenAPI file is not at " + specFile)
	}
	const good = `{"name":"a","image":"a","type":"QUEUE","cpu":[{"id":"c","vcpuCount":2}],"scaling":{"type":"QUEUE_DELAY","queueDelay":4}}`
	if err := s.spec.checkRequest(Create, []byte(good)); err != nil {
		t.Error(err)
	}
	for from, to := range map[string]string{`"name"`: `"labels":{},"name"`, `"image":"a",`: "", `:2`: `:1`, `"QUEUE"`: `"LOAD_BALANCER"`} {
		if body := strings.Replace(good, from, to, 1); s.spec.checkRequest(Create, []byte(body)) == nil {
			t.Errorf("a create passed with %s", body)
		}
	}
	if s.spec.checkRequest(Patch, []byte(`{"type":"QUEUE"}`)) == nil {
		t.Error("a patch of the type passed")
	}

	made := s.create(nil, nil, []byte(good))
	if err := s.spec.checkAnswer(Create, made); err != nil {
		t.Error(err)
	}
	for route, a := range map[string]answer{
		Get:     {http.StatusOK, []byte(`{"id":"a"}`)},
		Patch:   made,
		Workers: {http.StatusOK, []byte(`{"workers":[]}`)},
		List:    {http.StatusInternalServerError, []byte(`{}`)},
		Delete:  {http.StatusNotFound, []byte(`{}`)},
	} {
		if s.spec.checkAnswer(route, a) == nil {
			t.Errorf("%s passed with the answer %d %s", route, a.status, a.body)
		}
	}
}
