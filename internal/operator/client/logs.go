package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/fleet"
	"github.com/drover-fleet/drover/internal/protocol"
)

const (
	logsTimeout = 5 * time.Second
	// logsPoll is how often a follower asks for more.
	logsPoll = 250 * time.Millisecond
)

// A LogLine is one line of an instance's output.
type LogLine struct {
	Host     string `json:"host"`
	Instance string `json:"instance"`
	Line     string `json:"line"`
	// Unfinished is true if the instance has yet to end the line. Its next one is then the rest.
	Unfinished bool `json:"unfinished,omitempty"`
}

// A LogQuery says whose output to read.
type LogQuery struct {
	App, Resource string
	// Instance and Hosts narrow it, if they are set.
	Instance string
	Hosts    []string
	// Tail is how many last lines of each instance to begin with.
	Tail int
	// After, with Instance, is the position of an earlier page, to begin at instead.
	After  *int64
	Follow bool
}

// A LogPage is the result of asking each host once.
type LogPage struct {
	Lines []LogLine `json:"lines"`
	// Warnings name the hosts that have just stopped answering.
	Warnings []string `json:"warnings"`
	// Position is where to go on from, for a query that has After and does not follow.
	Position int64 `json:"position,omitempty"`
}

// Logs calls handle with a resource's output: once, or after each poll for as
// long as the query follows it.
func (c Client) Logs(ctx context.Context, q LogQuery, handle func(LogPage) error) error {
	if q.After != nil && (q.Instance == "" || *q.After < 0) {
		return protocol.Invalid.Errorf("after takes the position of an earlier page, and needs an instance")
	}
	state, err := c.State(ctx)
	if err != nil {
		return err
	}
	for _, name := range q.Hosts {
		if state.Hosts[name] == nil {
			return protocol.NotFound.Errorf("there is no host %.80q; `drover status` lists them", name)
		}
	}
	// Every host is asked, since the planner forgets instances that have stopped.
	var readers []*logReader
	for host := range fleet.Sorted(state.Hosts) {
		if len(q.Hosts) == 0 || slices.Contains(q.Hosts, host.Name) {
			request := protocol.LogsRequest{App: q.App, Resource: q.Resource, Instance: q.Instance, Tail: q.Tail}
			if q.After != nil {
				request.After = map[string]int64{q.Instance: *q.After}
			}
			readers = append(readers, &logReader{Client: c, Host: host.Name, Request: request})
		}
	}
	page := readLogs(ctx, readers)
	switch app := state.Apps[q.App]; {
	case q.Follow:
	case len(page.Lines) == 0 && (app == nil || app.Resources[q.Resource] == nil):
		return protocol.NotFound.Errorf("there is no resource %s/%s, and no host has logs of one", q.App, q.Resource)
	case len(readers) > 0 && len(page.Warnings) == len(readers):
		return errors.New(strings.Join(append(page.Warnings, "no host could be reached"), "\n"))
	}
	var joiner LineJoiner
	if !q.Follow {
		page.Lines = joiner.Join(page.Lines, 0)
		if q.After != nil {
			for _, reader := range readers {
				page.Position = max(page.Position, reader.Request.After[q.Instance])
			}
		}
		return handle(page)
	}
	for ; ; page = readLogs(ctx, readers) {
		page.Lines = joiner.Join(page.Lines, LinePatience)
		if err := handle(page); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(logsPoll):
		}
	}
}

// readLogs asks the hosts at once, and returns their lines host by host.
func readLogs(ctx context.Context, readers []*logReader) LogPage {
	lines, errs := make([][]LogLine, len(readers)), make([]error, len(readers))
	var reads sync.WaitGroup
	for n, reader := range readers {
		reads.Go(func() { lines[n], errs[n] = reader.Read(ctx) })
	}
	reads.Wait()
	page := LogPage{Lines: []LogLine{}, Warnings: []string{}}
	for n, reader := range readers {
		page.Lines = append(page.Lines, lines[n]...)
		if errs[n] != nil && !reader.failing {
			page.Warnings = append(page.Warnings, errs[n].Error())
		}
		reader.failing = errs[n] != nil
	}
	return page
}

// A logReader reads a resource's output from one host, going on each time from
// where it left off.
type logReader struct {
	Client  Client
	Host    string
	Request protocol.LogsRequest
	failing bool
}

// Read returns the lines that have not been read yet.
func (r *logReader) Read(ctx context.Context) ([]LogLine, error) {
	var lines []LogLine
	for more := true; more; {
		ask, cancel := context.WithTimeout(ctx, logsTimeout)
		reply, err := bus.Call[protocol.LogsReply](ask, r.Client.NATS, bus.SubjectLogs(r.Host), r.Request)
		cancel()
		if errors.Is(err, nats.ErrNoResponders) {
			err = errors.New("its provisioner is not running")
		}
		if err != nil {
			return lines, fmt.Errorf("no logs from %s: %w", r.Host, err)
		}
		for _, chunk := range reply.Chunks {
			if r.Request.After == nil {
				r.Request.After = map[string]int64{}
			}
			r.Request.After[chunk.Instance] = chunk.Position
			for n, line := range chunk.Lines {
				lines = append(lines, LogLine{Host: r.Host, Instance: chunk.Instance, Line: line, Unfinished: chunk.Unfinished && n == len(chunk.Lines)-1})
			}
		}
		more = reply.More
	}
	return lines, nil
}
