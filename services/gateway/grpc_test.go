package gateway

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/drover-fleet/drover/internal/protocol"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
)

// listenGRPC starts a backend that echoes each message until it is told to fail.
func listenGRPC(t *testing.T) string {
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		stream.SetTrailer(metadata.Pairs("cost", "7"))
		for {
			var message wrapperspb.StringValue
			if err := stream.RecvMsg(&message); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if message.GetValue() == "fail" {
				return status.Error(codes.NotFound, "as asked")
			}
			if err := stream.SendMsg(&message); err != nil {
				return err
			}
		}
	}))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func dialGRPC(t *testing.T, url string) *grpc.ClientConn {
	conn := must(grpc.NewClient("passthrough:///"+strings.TrimPrefix(url, "http://"), grpc.WithTransportCredentials(insecure.NewCredentials())))
	t.Cleanup(func() { conn.Close() })
	return conn
}

func call(t *testing.T, conn *grpc.ClientConn, method, text string) (string, codes.Code) {
	var reply wrapperspb.StringValue
	err := conn.Invoke(t.Context(), method, wrapperspb.String(text), &reply)
	return reply.GetValue(), status.Code(err)
}

func TestGRPC(t *testing.T) {
	t.Parallel()
	down := backendAt("/test.Echo", "192.0.2.1:80", 0)
	down.Host = "down"
	conn := dialGRPC(t, startProxy(t, newRouter(refusing), table{
		"a": down, "b": backendAt("/test.Echo", listenGRPC(t), 0), "c": backendAt("/test.Closed", "", 0),
	}))

	reply, code := call(t, conn, "/test.Echo/Say", "hello")
	expect(t, code, codes.OK)
	expect(t, reply, "hello")
	for method, want := range map[string]codes.Code{
		"/test.Echo/Say": codes.NotFound, "/test.Closed/Say": codes.Unavailable, "/test.Other/Say": codes.Unimplemented,
	} {
		_, code := call(t, conn, method, "fail")
		expect(t, code, want)
	}
}

type watchedConn struct {
	net.Conn
	closed *atomic.Bool
}

func (c watchedConn) Close() error {
	c.closed.Store(true)
	return c.Conn.Close()
}

func TestGRPCStreamIsFullDuplexAndDrains(t *testing.T) {
	t.Parallel()
	var hungUp atomic.Bool
	r := newRouter(func(ctx context.Context, host, address string) (net.Conn, error) {
		conn, err := dialDirect(ctx, host, address)
		return watchedConn{conn, &hungUp}, err
	})
	b := open(listenGRPC(t))
	conn := dialGRPC(t, startProxy(t, r, table{"a": b}))
	stream := must(conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/test.Echo/Chat"))
	var reply wrapperspb.StringValue
	for _, text := range []string{"one", "two"} {
		expect(t, stream.SendMsg(wrapperspb.String(text)), nil)
		expect(t, stream.RecvMsg(&reply), nil)
		expect(t, reply.GetValue(), text)
		r.replace(table{"a": closed(b, 1)})
		r.tableStored()
		expect(t, reported(r)["a"], protocol.Traffic{Drain: 1, InFlight: 1})
	}

	// The server ends the call while the client's half is still open.
	expect(t, stream.SendMsg(wrapperspb.String("fail")), nil)
	expect(t, status.Code(stream.RecvMsg(&reply)), codes.NotFound)
	expect(t, strings.Join(stream.Trailer().Get("cost"), ","), "7")
	// Nothing here reports at intervals, so the zero comes from the call's end.
	expect(t, reported(r)["a"], protocol.Traffic{Drain: 1})
	bustest.Eventually(t, "the idle connection to be closed", hungUp.Load)
}

func TestShutdownSendsGRPCClientsAwayAndFinishesTheirCalls(t *testing.T) {
	t.Parallel()
	p := startPlanner(t)
	g := start(t, p.conn, Config{})
	p.send(table{"a": open(listenGRPC(t))})
	conn := dialGRPC(t, g.url)
	stream := must(conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/test.Echo/Chat"))
	var reply wrapperspb.StringValue
	expect(t, errors.Join(stream.SendMsg(wrapperspb.String("before")), stream.RecvMsg(&reply)), nil)

	g.stop()
	bustest.Eventually(t, "the client to be sent away", func() bool { return conn.GetState() != connectivity.Ready })
	expect(t, errors.Join(stream.SendMsg(wrapperspb.String("after")), stream.RecvMsg(&reply), stream.CloseSend()), nil)
	expect(t, reply.GetValue(), "after")
	expect(t, stream.RecvMsg(&reply), io.EOF)
	expect(t, g.wait(), nil)
}
