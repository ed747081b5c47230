package runpod

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/drover-fleet/drover/internal/testkit/runpodtest"
	"github.com/drover-fleet/drover/services/provisioner/internal/remote"
)

func classOf(err error) string {
	switch {
	case err == nil:
		return "done"
	case remote.IsFinal(err):
		return "final"
	case remote.IsNotSubmitted(err):
		return "not submitted"
	default:
		return "unknown"
	}
}

func TestACreateIsSentOnceAndItsFailureProvesNoMoreThanItDoes(t *testing.T) {
	for name, tt := range map[string]struct {
		fault       runpodtest.Fault
		class, text string
	}{
		"refused":     {runpodtest.Fault{Status: 400, Detail: "no pool\nis named hunter2"}, "final", `POST /v2/serverless with 400: no pool\nis named ***`},
		"limited":     {runpodtest.Fault{Status: 429, Detail: "minute"}, "not submitted", "rate limit"},
		"timed out":   {runpodtest.Fault{Status: 408}, "unknown", "Request Timeout"},
		"broken":      {runpodtest.Fault{Status: 500, Late: true}, "unknown", "Internal Server Error"},
		"answer lost": {runpodtest.Fault{Drop: true, Late: true}, "unknown", "no answer"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAccount(t)
			r := a.create(onGPU) // This would leave a connection to be used again.
			tt.fault.Route, r.Secrets = runpodtest.Create, map[string]string{"TOKEN": "hunter2"}
			a.Fail(tt.fault)
			if _, err := a.Create(t.Context(), r); classOf(err) != tt.class || !strings.Contains(err.Error(), tt.text) {
				t.Errorf("got %s: %v, want %s: %s", classOf(err), err, tt.class, tt.text)
			}
			if writes := a.TakeWrites(); len(writes) != 1 {
				t.Errorf("sent %v", writes)
			}
		})
	}
}

func TestACreateThatFindsNoServerIsNotSubmitted(t *testing.T) {
	a := newAccount(t)
	// Its certificate is not trusted, so no connection is ever made ready.
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	a.client.API = server.URL
	if _, err := a.Create(t.Context(), a.request("", onGPU)); classOf(err) != "not submitted" {
		t.Errorf("got %s: %v", classOf(err), err)
	}
}

func TestAnotherServersNotFoundIsNoProofOfAbsence(t *testing.T) {
	a := newAccount(t)
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	a.client.API = server.URL
	if _, err := a.Observe(t.Context(), a.request("ep1", onGPU)); err == nil || !strings.Contains(err.Error(), "with 404") {
		t.Errorf("got %v", err)
	}
}

func TestAnEmptyAnswerDisownsNoEndpoint(t *testing.T) {
	a := newAccount(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") }))
	defer server.Close()
	a.client.API = server.URL
	if _, err := a.Observe(t.Context(), a.request("ep1", onGPU)); err == nil || !strings.Contains(err.Error(), "is not that endpoint") {
		t.Errorf("got %v", err)
	}
}

func TestRateLimitHoldsBackEveryCall(t *testing.T) {
	a := newAccount(t)
	r := a.create(onGPU)
	a.Fail(runpodtest.Fault{Route: runpodtest.Get, Status: 429, RetryAfter: "3600"})
	if _, err := a.Observe(t.Context(), r); remote.RetryAfter(err) != time.Hour {
		t.Fatalf("got %v, and a wait of %s", err, remote.RetryAfter(err))
	}
	_, err := a.Create(t.Context(), r)
	if writes := a.TakeWrites(); classOf(err) != "not submitted" || remote.RetryAfter(err) <= 0 || len(writes) > 0 {
		t.Errorf("got %v after sending %v", err, writes)
	}

	for text, want := range map[string]time.Duration{
		"": time.Second, "-5": time.Second, "12": 12 * time.Second, "4000000000": maxRetryAfter, "Fri, 01 Jan 2100 00:00:00 GMT": maxRetryAfter,
	} {
		if got := retryAfter(text); got != want {
			t.Errorf("Retry-After %q is %s, want %s", text, got, want)
		}
	}
}

func TestTheKeyStaysOutOfErrors(t *testing.T) {
	a := newAccount(t)
	a.client.Key = "rpa_wrong"
	_, err := a.Create(t.Context(), a.request("", onGPU))
	if want := "401: invalid token: Bearer ***; check this host's DROVER_RUNPOD_KEY"; classOf(err) != "final" || !strings.HasSuffix(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestBadSettings(t *testing.T) {
	const key = "rpa_secret"
	for s, want := range map[Settings]string{
		{}:                                     "needs an API key in DROVER_RUNPOD_KEY",
		{Key: key + "\nmore"}:                  "holds a line break",
		{Key: key, API: key}:                   "DROVER_RUNPOD_API must be an https URL",
		{Key: key, API: "http://runpod.test"}:  "DROVER_RUNPOD_API would send the API key in the clear",
		{Key: key, QueueURL: "https://a.test"}: "DROVER_RUNPOD_QUEUE_URL needs {id}",
	} {
		if _, err := Open(s); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), key) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
