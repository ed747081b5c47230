package cordon_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/redis/go-redis/v9"

	"github.com/drover-fleet/drover/pkg/cordon"
)

// A worker takes the lease before it takes the job, so a refusal loses nothing.
func ExampleClient_Hold() {
	options, err := redis.ParseURL(os.Getenv("DROVER_REDIS"))
	if err != nil {
		log.Fatal(err)
	}
	client := cordon.Client{Redis: redis.NewClient(options), Warn: func(err error) { log.Print(err) }}

	err = client.Hold(context.Background(), os.Getenv("DROVER_HOST"), os.Getenv("DROVER_INSTANCE"), func() error {
		fmt.Println("taking one job from the queue and running it")
		return nil
	})
	if errors.Is(err, cordon.ErrClosed) {
		fmt.Println("leaving the job for another instance")
	} else if err != nil {
		log.Print(err)
	}
}

// A dispatcher passes over closed hosts, and can say why they are closed.
func ExampleClient_Closed() {
	options, err := redis.ParseURL(os.Getenv("DROVER_REDIS"))
	if err != nil {
		log.Fatal(err)
	}
	ctx, client := context.Background(), cordon.Client{Redis: redis.NewClient(options)}

	for _, host := range []string{"gpu-1", "gpu-2"} {
		closed, err := client.Closed(ctx, host, "")
		if err != nil {
			log.Fatal(err)
		}
		if !closed {
			fmt.Println("sending the job to", host)
			return
		}
		records, _, err := client.Records(ctx, host)
		if err != nil {
			log.Fatal(err)
		}
		for _, record := range records {
			fmt.Printf("%s is cordoned by %s: %q\n", host, record.Owner, record.Reason)
		}
	}
}
