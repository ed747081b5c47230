package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/wire"
)

const logsTimeout = 5 * time.Second

// A LogLine is one line of an instance's output.
type LogLine struct {
	Host     string `json:"host"`
	Instance string `json:"instance"`
	Line     string `json:"line"`
}

// A LogReader reads a resource's output from one host, going on each time from
// where it left off.
type LogReader struct {
	Client  Client
	Host    string
	Request wire.LogsRequest
}

// Read returns the lines that have not been read yet.
func (r *LogReader) Read(ctx context.Context) ([]LogLine, error) {
	var lines []LogLine
	for more := true; more; {
		ask, cancel := context.WithTimeout(ctx, logsTimeout)
		reply, err := bus.Call[wire.LogsReply](ask, r.Client.NATS, wire.SubjectLogs(r.Host), r.Request)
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
			for _, line := range chunk.Lines {
				lines = append(lines, LogLine{Host: r.Host, Instance: chunk.Instance, Line: line})
			}
		}
		more = reply.More
	}
	return lines, nil
}
