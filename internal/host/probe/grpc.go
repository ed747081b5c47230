package probe

import (
	"context"
	"fmt"
	"net"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/drover-fleet/drover/pkg/manifest"
)

// GRPC passes if the standard health service says that the check's service is
// serving.
func (p Prober) GRPC(ctx context.Context, check manifest.GRPCCheck) error {
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	fail := func(got string) error { return failure(strings.TrimSpace("grpc "+line(check.Service)), "SERVING", got) }

	// Dialing here keeps the cause of a refusal, which gRPC would turn into text.
	conn, err := p.dial(ctx)
	if err != nil {
		return fail(p.describe(ctx, err))
	}
	client, err := grpc.NewClient("passthrough:///"+p.Address,
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return conn, nil }),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithUserAgent(userAgent),
		grpc.WithDisableRetry(),
		grpc.WithMaxHeaderListSize(MaxAnswer),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(MaxAnswer)),
	)
	if err != nil {
		return fail(p.describe(ctx, err))
	}
	defer client.Close()

	reply, err := grpc_health_v1.NewHealthClient(client).Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: check.Service})
	switch refusal := status.Convert(err); {
	case err != nil && expired(ctx):
		return fail(p.describe(ctx, err))
	case err != nil:
		return fail(fmt.Sprintf("code %s and %s", refusal.Code(), p.Quoter.Quote(refusal.Message())))
	case reply.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING:
		return fail(reply.GetStatus().String())
	}
	return nil
}
