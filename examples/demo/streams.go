package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

const streams = 30

// whileStreaming does something with long streams open through the gateway, and
// then counts those that reached their last event.
func (d *demo) whileStreaming(ctx context.Context, length time.Duration, do func() error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	url := fmt.Sprintf("%s/stream?for=%s", d.gateway, length)
	d.prompt(fmt.Sprintf("for n in $(seq %d); do curl -sN '%s' >stream.$n & done", streams, url))
	ends := make(chan error, streams)
	for range streams {
		body, err := open(ctx, url)
		if err != nil {
			return err
		}
		go func() { ends <- readStream(body) }()
	}
	if err := do(); err != nil {
		return err
	}

	var cuts []error
	for range streams {
		if err := <-ends; err != nil {
			cuts = append(cuts, err)
		}
	}
	if ctx.Err() == nil {
		fmt.Printf("\n%s\n", d.paint("1", fmt.Sprintf("Streams of %s through the gateway: %d finished, %d cut.", length, streams-len(cuts), len(cuts))))
	}
	return errors.Join(cuts...)
}

func readStream(body io.ReadCloser) error {
	defer body.Close()
	events, err := io.ReadAll(body)
	if err == nil && !strings.Contains(string(events), "event: done\n") {
		return errors.New("a stream ended before its last event")
	}
	return err
}

// open returns the body of a good answer, as soon as that has begun.
func open(ctx context.Context, url string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return response.Body, nil
}
