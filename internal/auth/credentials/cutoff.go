package credentials

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/drover-fleet/drover/internal/bus"
)

// otherServersWait is how long a cluster's other servers get after one has answered.
const otherServersWait = 250 * time.Millisecond

// ErrForeign means that NATS does not ask Drover who may connect.
var ErrForeign = errors.New("this NATS has its own accounts, so Drover cannot issue or revoke its credentials")

// A connectionList is one server's list of its connections.
type connectionList struct {
	Data struct {
		Server      string `json:"server_id"`
		Connections []struct {
			ID    uint64 `json:"cid"`
			Label string `json:"authorized_user"`
		} `json:"connections"`
	} `json:"data"`
}

// Heeded returns [ErrForeign] if NATS does not use the keyring, having accounts of its
// own.
func (k *Keyring) Heeded(ctx context.Context) error {
	_, err := bus.Call[struct{}](ctx, k.conn.NATS, ServerPrefix+"PING.CONNZ", map[string]int{"limit": 1})
	if errors.Is(err, nats.ErrNoResponders) {
		return ErrForeign
	}
	return err
}

// CutOff closes each connection whose credentials have been revoked or replaced.
func (k *Keyring) CutOff(ctx context.Context) error {
	// Connections are listed before records, so that one whose credentials were issued in
	// between is not taken for revoked.
	lists, err := k.connectionLists(ctx)
	if err != nil {
		return err
	}
	records, err := k.List(ctx)
	if err != nil {
		return err
	}
	current := map[string]bool{}
	for _, r := range records {
		current[r.label()] = true
	}
	for _, list := range lists {
		for _, c := range list.Data.Connections {
			user, _, granted := strings.Cut(c.Label, "@")
			if !Limited(user) || !granted || current[c.Label] {
				continue
			}
			// The answer can only object that the connection has ended already.
			if _, err := bus.Call[struct{}](ctx, k.conn.NATS, ServerPrefix+list.Data.Server+".KICK", map[string]uint64{"cid": c.ID}); err != nil {
				return fmt.Errorf("cutting off %s: %w", user, err)
			}
		}
	}
	return nil
}

func (k *Keyring) connectionLists(ctx context.Context) (all []connectionList, err error) {
	sub, err := k.conn.NATS.SubscribeSync(k.conn.NATS.NewInbox())
	if err != nil {
		return nil, err
	}
	defer bus.Unsubscribe(sub)
	query := fmt.Appendf(nil, `{"auth": true, "limit": %d}`, math.MaxInt32)
	if err := k.conn.NATS.PublishRequest(ServerPrefix+"PING.CONNZ", sub.Subject, query); err != nil {
		return nil, err
	}
	msg, err := sub.NextMsgWithContext(ctx)
	for ; err == nil; msg, err = sub.NextMsg(otherServersWait) {
		var r connectionList
		if err := json.Unmarshal(msg.Data, &r); err != nil {
			return nil, err
		}
		all = append(all, r)
	}
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return nil, ErrForeign
	case errors.Is(err, nats.ErrTimeout):
		return all, nil
	}
	return nil, fmt.Errorf("listing connections: %w", err)
}
