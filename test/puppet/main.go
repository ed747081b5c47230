// Puppet is the app that the end-to-end tests release. It does as the cues in its
// home folder say, and notes its starts and stops in a journal there.
//
//	puppet serve TAG
//	puppet job TAG
package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/drover-fleet/drover/test/stage"
)

const cuePoll = 20 * time.Millisecond

type puppet struct {
	stage.Actor
	stage stage.Stage
}

func main() {
	log.SetFlags(0)
	p := puppet{stage: stage.Stage(os.Getenv("HOME")), Actor: stage.Actor{
		Instance: os.Getenv("DROVER_INSTANCE"), Resource: os.Getenv("DROVER_RESOURCE"), Host: os.Getenv("DROVER_HOST"), Tag: os.Args[2],
	}}
	stopping, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	p.write(stage.Entry{Verb: stage.Start, Actor: p.Actor, PID: os.Getpid()})
	p.claim(stage.Unique, p.Instance)
	p.claim(stage.Sole, p.Resource+"@"+p.Host)
	log.Printf("%s %s is starting", p.Resource, p.Tag)
	if p.cued(stage.Crash) {
		log.Print("fatal: told to crash")
		os.Exit(3)
	}
	last := stage.Entry{Verb: stage.Stop, Actor: p.Actor}
	if os.Args[1] == "job" {
		p.await(stage.Hold)
	} else {
		last.Signalled = p.serve(stopping)
	}
	p.write(last)
	// Unlike a return, this does not give the race detector a second to linger.
	syscall.Exit(0)
}

func (p puppet) serve(stopping context.Context) (signalled time.Time) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, p.Tag) })
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) {
		if p.cued(stage.Hold) {
			http.Error(w, "told to hold", http.StatusServiceUnavailable)
		}
	})
	p.takeWork(mux)
	address := net.JoinHostPort(os.Getenv("DROVER_ADDRESS"), os.Getenv("PORT"))
	go func() { log.Fatal(http.ListenAndServe(address, mux)) }()
	<-stopping.Done()
	signalled = time.Now()
	p.await(stage.Linger)
	return signalled
}

// claim locks a name until the process ends, if cued to, and notes a rival.
func (p puppet) claim(cue stage.Cue, name string) {
	if !p.cued(cue) {
		return
	}
	lock, err := syscall.Open(filepath.Join(string(p.stage), "lock+"+name), syscall.O_CREAT|syscall.O_RDWR, 0o600)
	if err != nil {
		log.Fatal(err)
	}
	if syscall.Flock(lock, syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		p.note(stage.Twin)
	}
}

func (p puppet) cued(cue stage.Cue) bool { return p.stage.Cued(cue, p.Actor) }

// await returns once the cue has been lifted.
func (p puppet) await(cue stage.Cue) {
	for p.cued(cue) {
		time.Sleep(cuePoll)
	}
}

func (p puppet) note(verb stage.Verb) { p.write(stage.Entry{Verb: verb, Actor: p.Actor}) }

func (p puppet) write(entry stage.Entry) {
	if err := p.stage.Note(entry); err != nil {
		log.Fatal(err)
	}
}
