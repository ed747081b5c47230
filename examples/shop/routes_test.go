package main

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestStreamEndsWithDone(t *testing.T) {
	answer := httptest.NewRecorder()
	(&shop{version: "1.0.0", host: "a"}).routes().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/stream?for=200ms", nil))
	const want = "data: 1 from shop 1.0.0 on a\n\ndata: 2 from shop 1.0.0 on a\n\nevent: done\ndata:\n\n"
	if got := answer.Body.String(); got != want || !answer.Flushed {
		t.Errorf("the stream is %q (flushed: %t), want %q", got, answer.Flushed, want)
	}
}
