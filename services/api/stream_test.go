package api

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/internal/operator/client"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/events"
)

func health(host, app, reason string) events.HealthChanged {
	return events.HealthChanged{Host: host, App: app, Resource: "web", Reason: reason}
}

// ids returns the ids of the events in a stream that has ended.
func ids(t *testing.T, stream string) string {
	var found []string
	for line := range strings.Lines(stream) {
		if data, ok := strings.CutPrefix(line, "data: "); ok && data != "{}\n" {
			found = append(found, parse[events.Event](t, data).ID)
		}
	}
	return strings.Join(found, " ")
}

func TestEventsAreFilteredAndBeginWhereAsked(t *testing.T) {
	r := start(t)
	r.emit("", health("h1", "shop", ""))
	r.emit("", health("h2", "blog", ""))
	r.emit("r-shop", events.ActionFinished{App: "shop", Action: events.Action{Details: events.Details{Host: "h2"}}})
	between := time.Now().UTC().Format(time.RFC3339Nano)
	r.emit("r-blog", events.CordonPlanned{App: "blog", Cordon: []events.Cordon{{Host: "h1"}}})
	r.emit("", events.HostChanged{Host: "h1"})
	r.emit("", events.DrainOverdue{Host: "h1", App: "shop"})
	r.emit("", events.MessageRefused{Subject: "drover.manifest.changed.blog"})
	_, err := r.conn.JetStream.Publish(t.Context(), "drover.health.changed.h1.shop.web", []byte("not an event"))
	must(t, err)

	for _, c := range []struct{ who, query, lastID, want string }{
		{"admin", "", "", ""},
		{"admin", "since=all", "", "1 2 3 4 5 6 7"},
		{"reader", "since=1h", "", "1 2 3 4 5 6 7"},
		{"admin", "since=" + between, "", "4 5 6 7"},
		{"admin", "from=6", "", "6 7"},
		{"admin", "from=1", "5", "6 7"},
		{"admin", "", "8", ""},
		{"admin", "type=host", "900", "5"},
		{"admin", "from=1&type=drover.health", "", "1 2"},
		{"admin", "from=1&type=h,drain&type=drover.action.finished.v1", "", "1 2 3 5 6"},
		{"admin", "from=1&type=report", "", ""},
		{"admin", "from=1&app=blog", "", "2 4 7"},
		{"admin", "from=1&app=shop&type=action,cordon,drain", "", "3 6"},
		{"admin", "from=1&host=h1", "", "1 4 5 6"},
		{"admin", "from=1&host=h2&app=shop", "", "3"},
		{"admin", "release=r-blog", "", "4"},
		{"shop", "from=1", "", "1 3 5 6"},
		{"shop", "from=1&release=r-blog", "", ""},
	} {
		stream := r.want(200, c.who, "GET /v1/events?follow=false&"+c.query, "", "Last-Event-ID", c.lastID)
		if got := ids(t, stream); got != c.want || !strings.HasSuffix(stream, "event: end\n\n") {
			t.Errorf("%+v: got %q", c, got)
		}
	}
	for _, query := range []string{"typ=health", "type=helth", "from=-1", "since=soon", "from=1&since=all", "app=a.b", "app=a&app=b", "follow=no", "%zz"} {
		r.want(400, "admin", "GET /v1/events?"+query, "")
	}
	r.want(400, "admin", "GET /v1/events", "", "Last-Event-ID", "x")
	r.want(404, "admin", "GET /v1/events?release=r-none", "")
	r.want(403, "shop", "GET /v1/events?release=r-blog", "")
}

func TestAReaderIsToldOfWhatIsNoLongerKept(t *testing.T) {
	r := start(t)
	for range 4 {
		r.emit("", health("h1", "shop", ""))
	}
	stream, err := r.conn.JetStream.Stream(t.Context(), events.Stream)
	must(t, err)
	must(t, stream.Purge(t.Context(), jetstream.WithPurgeSequence(3)))
	for lastID, gap := range map[string]bool{"": false, "1": true, "2": false, "900": true} {
		got := r.want(200, "reader", "GET /v1/events?follow=false&since=all", "", "Last-Event-ID", lastID)
		if strings.Contains(got, "event: gap\n") != gap || !strings.Contains(got, "id: 2\n\n") || ids(t, got) != "3 4" {
			t.Errorf("after %q: got %q", lastID, got)
		}
	}
}

func TestAReaderThatRetentionOvertakesInMidStreamIsTold(t *testing.T) {
	r := start(t)
	slow := r.open(t.Context(), "reader", "GET /v1/events?type=health", nil)
	defer slow.Body.Close()
	// The large ones fill the sockets, and the small ones the subscription's buffer.
	for range 20 {
		r.emit("", health("h1", "shop", strings.Repeat("x", 400<<10)))
	}
	for range 100 {
		r.emit("", health("h1", "shop", ""))
	}
	stream, err := r.conn.JetStream.Stream(t.Context(), events.Stream)
	must(t, err)
	must(t, stream.Purge(t.Context(), jetstream.WithPurgeSequence(119)))

	var got []string
	lines := bufio.NewScanner(slow.Body)
	for lines.Buffer(nil, 1<<20); lines.Scan() && lines.Text() != "id: 120"; {
		if line := lines.Text(); strings.HasPrefix(line, "id: ") || strings.HasPrefix(line, "event: ") {
			got = append(got, line)
		}
	}
	if gap := slices.Index(got, "event: gap"); gap < 0 || !slices.Equal(got[gap+1:], []string{"id: 119"}) {
		t.Errorf("the reader got %q, want one gap where events are missing: %v", got, lines.Err())
	}
}

func TestAQuietStreamIsKeptAliveUntilItsTokenIsRevoked(t *testing.T) {
	r := start(t, func(c *Config) { c.KeepAlive = 5 * time.Millisecond })
	for who, line := range map[string]string{"reader": "GET /v1/events", "shop": "GET /v1/apps/shop/resources/web/logs?follow=true"} {
		response := r.open(t.Context(), who, line, nil)
		defer response.Body.Close()
		for lines, alive := bufio.NewScanner(response.Body), 0; alive < 2; {
			if !lines.Scan() {
				t.Fatalf("%s ended: %v", line, lines.Err())
			}
			if lines.Text() == ": keep-alive" || strings.Contains(lines.Text(), "hello") {
				alive++
			}
		}
		r.want(204, "admin", "DELETE /v1/tokens/"+who, "")
		rest, err := io.ReadAll(response.Body)
		must(t, err)
		wantNone(t, string(rest), "event: end")
	}
}

func TestASlowReaderHoldsNobodyUpAndMissesNothing(t *testing.T) {
	r := start(t)
	slow := r.open(t.Context(), "reader", "GET /v1/events", nil)
	defer slow.Body.Close()
	// That is more than the sockets between them can hold.
	const count = 20
	var want []string
	for n := range count {
		r.emit("", health("h1", "shop", strings.Repeat("x", 400<<10)))
		want = append(want, fmt.Sprint("id: ", n+1))
	}
	if got := ids(t, r.want(200, "reader", "GET /v1/events?from=19&follow=false", "")); got != "19 20" {
		t.Errorf("another reader got %q", got)
	}
	r.want(200, "reader", "GET /v1/status", "")

	var got []string
	lines := bufio.NewScanner(slow.Body)
	for lines.Buffer(nil, 1<<20); len(got) <= count && lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "id: ") {
			got = append(got, lines.Text())
		}
	}
	if !slices.Equal(got, append([]string{"id: 0"}, want...)) {
		t.Errorf("the slow reader got %q: %v", got, lines.Err())
	}
}

func TestOneTokenCannotTakeEveryStream(t *testing.T) {
	r := start(t)
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	for range maxOpenPerToken {
		defer r.open(ctx, "reader", "GET /v1/events", nil).Body.Close()
	}
	r.want(429, "reader", "GET /v1/events", "")
	r.want(200, "shop", "GET /v1/events?follow=false", "")
	hangUp()
	bustest.Eventually(t, "the streams and their consumers to end", func() bool {
		response := r.open(t.Context(), "reader", "GET /v1/events?follow=false", nil)
		defer response.Body.Close()
		stream, err := r.conn.JetStream.Stream(t.Context(), events.Stream)
		return response.StatusCode == http.StatusOK && err == nil && stream.CachedInfo().State.Consumers < maxOpenPerToken/2
	})
}

func TestAStreamOutlastsNATS(t *testing.T) {
	r := start(t)
	r.emit("", health("h1", "shop", ""))
	c, got, ended, enough := r.client("reader"), make(chan string, 2), make(chan error), errors.New("enough")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	go func() {
		defer close(got)
		ended <- c.Subscribe(ctx, client.Filter{From: 1}, func(e events.Event) error {
			if got <- e.ID; e.ID == "2" {
				return enough
			}
			return nil
		})
	}()
	first := <-got
	r.nats.Stop()
	r.want(503, "reader", "GET /v1/status", "")
	r.nats.Resume()
	r.conn = r.nats.Connect()
	r.emit("", health("h1", "shop", ""))
	if err := <-ended; !errors.Is(err, enough) || first+<-got != "12" {
		t.Errorf("the subscription ended with %v", err)
	}
}
