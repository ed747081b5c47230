package events_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/drover-fleet/drover/pkg/events"
)

// A CI job asks for a release. If the job runs again, it sends the same id and
// gets the same release.
func ExampleClient_Publish() {
	nc, err := nats.Connect(os.Getenv("DROVER_NATS"))
	if err != nil {
		log.Fatal(err)
	}
	client, err := events.NewClient(nc)
	if err != nil {
		log.Fatal(err)
	}
	e := events.New("/ci/shop", "build-118", time.Now(), events.ManifestChanged{
		App:      "shop",
		Manifest: []byte(`{"app": "shop", "resources": {"web": {"command": "python3 -m http.server ${PORT}"}}}`),
		Source:   events.Source{Commit: "9f2c1ab", Branch: "main"},
	})
	if err := client.Publish(context.Background(), e); err != nil {
		log.Fatal(err)
	}
	fmt.Println("release", events.ReleaseID(e.Source, e.ID))
}

// A pager hears of every change in an app's health, those while it was down too.
func ExampleClient_Subscribe() {
	nc, err := nats.Connect(os.Getenv("DROVER_NATS"), nats.MaxReconnects(-1))
	if err != nil {
		log.Fatal(err)
	}
	client, err := events.NewClient(nc)
	if err != nil {
		log.Fatal(err)
	}
	sub := events.Subscription{Durable: "pager", Subjects: []string{events.Subject(events.TypeHealthChanged, "*.shop.*")}}
	log.Fatal(client.Subscribe(context.Background(), sub, func(e events.Event) error {
		if change, err := events.As[events.HealthChanged](e); err == nil {
			fmt.Printf("%s on %s is %s: %s\n", change.Resource, change.Host, change.To, change.Reason)
		}
		return nil
	}))
}
