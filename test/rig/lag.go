package rig

import (
	"context"
	"net"
	"net/url"
	"time"
)

// LaggingNATS returns a URL of the fleet's NATS by which all that the server
// sends arrives late.
func (f *Fleet) LaggingNATS(lag time.Duration) string {
	f.t.Helper()
	address, err := url.Parse(f.Setting("DROVER_NATS"))
	Check(f.t, err)
	listener, err := net.Listen("tcp", anyPort)
	Check(f.t, err)
	f.t.Cleanup(func() { listener.Close() })
	go forward(context.Background(), listener, "tcp", address.Host, lag)
	address.Host = listener.Addr().String()
	return address.String()
}

// forward passes a listener's connections to a server, and cuts them when ctx ends.
func forward(ctx context.Context, listener net.Listener, network, address string, lag time.Duration) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		server, err := net.Dial(network, address)
		if err != nil {
			client.Close()
			continue
		}
		context.AfterFunc(ctx, func() { client.Close() })
		go relay(server, client, 0)
		go relay(client, server, lag)
	}
}

// relay copies until from ends, and then closes to.
func relay(to, from net.Conn, lag time.Duration) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	chunks := make(chan chunk, 1024)
	go func() {
		defer close(chunks)
		for {
			data := make([]byte, 16<<10)
			n, err := from.Read(data)
			if err != nil {
				return
			}
			chunks <- chunk{data[:n], time.Now().Add(lag)}
		}
	}()
	defer to.Close()
	for c := range chunks {
		time.Sleep(time.Until(c.due))
		_, _ = to.Write(c.data) // If it has gone, the other direction closes from.
	}
}
