// Probeloop is the least that probes on a schedule with net/http: it judges
// nothing and remembers nothing.
//
//	probeloop PERIOD URL…
//
// It gets one of the URLs each period, in turn, over a fresh connection.
package main

import (
	"io"
	"log"
	"net/http"
	"os"
	"time"
)

func main() {
	period, err := time.ParseDuration(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	urls := os.Args[2:]
	client := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}
	for n, due := 0, time.Now(); ; n, due = n+1, due.Add(period) {
		time.Sleep(time.Until(due))
		go probe(client, urls[n%len(urls)])
	}
}

func probe(client *http.Client, url string) {
	response, err := client.Get(url)
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode != http.StatusOK {
		log.Fatal(response.Status, err)
	}
}
