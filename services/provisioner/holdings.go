package provisioner

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/wire"
)

// holdingsBytes leaves room for one more record of the largest size in a NATS message.
const holdingsBytes = 384 << 10

func (h *host) answerHoldings(_ context.Context, request wire.HoldingsRequest) (wire.HoldingsReply, error) {
	later := slices.DeleteFunc(h.all(), func(in *instance) bool { return in.id <= request.After })
	slices.SortFunc(later, func(a, b *instance) int { return strings.Compare(a.id, b.id) })
	reply, size := wire.HoldingsReply{Identity: h.Identity}, 0
	for _, in := range later {
		if reply.More = size > holdingsBytes; reply.More {
			break
		}
		holding := in.shown.Load().holding()
		encoded, err := json.Marshal(holding)
		if err != nil {
			return reply, err
		}
		reply.Holdings, size = append(reply.Holdings, holding), size+len(encoded)
	}
	return reply, nil
}

func (r *record) holding() wire.Holding {
	code := r.Observed.ExitCode
	return wire.Holding{Assignment: r.Assignment, Observed: r.Observed, Succeeded: r.job() && !r.TimedOut && code != nil && *code == 0}
}
