package access

import (
	"errors"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/drover-fleet/drover/internal/bus"
	"github.com/drover-fleet/drover/internal/testkit/bustest"
	"github.com/drover-fleet/drover/pkg/events"
)

func TestSubscriberGetsWhatItMissed(t *testing.T) {
	r := newRig(t)
	conn, _ := r.join(pager)
	live, err := conn.NATS.SubscribeSync("drover.health.>")
	must(t, errors.Join(err, conn.NATS.Flush()))
	sub := events.Subscription{Durable: pager.Durable(), Subjects: []string{"drover.health.>"}, StopAtEnd: true}
	for _, missed := range []string{"", "abc", "de"} {
		for _, id := range missed {
			must(t, r.control.Publish(r.ctx, health("h1", "h1", string(id))))
		}
		got := ""
		must(t, conn.Events.Subscribe(r.ctx, sub, func(e events.Event) error {
			got += e.ID
			return nil
		}))
		if got != missed {
			t.Errorf("got %q, want %q", got, missed)
		}
	}
	_, err = live.NextMsgWithContext(r.ctx)
	must(t, err)
}

func TestSubscriberOnlyReadsEvents(t *testing.T) {
	r := newRig(t)
	conn, _ := r.join(pager)
	r.denied(conn, []string{
		"drover.manifest.changed.shop", bus.SubjectCommand, "$JS.API.STREAM.MSG.GET." + bus.StateStream,
		"$JS.API.CONSUMER.CREATE." + bus.StateStream + "." + pager.Durable(), "$JS.API.STREAM.PURGE." + events.Stream,
		"$JS.API.CONSUMER.DELETE." + events.Stream + ".reporter", "$JS.ACK." + events.Stream + ".reporter.1.1.1.1.1",
	}, []string{">", bus.StatePrefix + ">", "_drover.host.>"})

	_, err := conn.JetStream.CreatePushConsumer(r.ctx, events.Stream, jetstream.ConsumerConfig{Durable: pager.Durable(), DeliverSubject: bus.SubjectCommand})
	if err == nil || !strings.Contains(err.Error(), "only a pull consumer") {
		t.Errorf("making a push consumer: %v", err)
	}
	other := consumerRequest{Stream: events.Stream, Config: jetstream.ConsumerConfig{Durable: "reporter"}}
	answer, err := bus.Call[consumerRefusal](r.ctx, conn.NATS, "$JS.API.CONSUMER.CREATE."+events.Stream+"."+pager.Durable(), other)
	if err != nil || answer.Error.Code == 0 {
		t.Errorf("making a consumer under another name: %+v, %v", answer, err)
	}

	// JetStream's answers reach the subscribers' account, and not the fleet's streams.
	const manifests = "drover.manifest.changed.shop"
	answers, err := conn.NATS.SubscribeSync(manifests)
	must(t, err)
	for _, reply := range []string{bus.StatePrefix + "meta", manifests} {
		must(t, conn.NATS.PublishRequest("$JS.API.STREAM.INFO."+events.Stream, reply, nil))
	}
	bustest.Eventually(t, "the answer", func() bool { n, _, _ := answers.Pending(); return n > 0 })
	if stored := r.stored(events.Stream) + r.stored(bus.StateStream); stored != 0 {
		t.Errorf("%d answers were stored", stored)
	}
}
