// Probeloop is the least that probes on a schedule with net/http: it judges
// nothing and remembers nothing.
//
//	probeloop TICK COUNT URL…
//
// At each tick it gets that many of the URLs, in turn, each over a fresh connection.
package main

import (
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"time"
)

func main() {
	tick, err := time.ParseDuration(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	count, err := strconv.Atoi(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	urls := os.Args[3:]
	client := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}
	for n, began := 0, time.Now(); ; n++ {
		time.Sleep(time.Until(began.Add(time.Duration(n/count) * tick)))
		go probe(client, urls[n%len(urls)])
	}
}

func probe(client *http.Client, url string) {
	response, err := client.Get(url)
	if err != nil {
		log.Fatal(err)
	}
	_, err = io.Copy(io.Discard, response.Body)
	response.Body.Close()
	if err != nil || response.StatusCode != http.StatusOK {
		log.Fatal(response.Status, err)
	}
}
