package sim

import "slices"

// A peer is a host, a gateway or the planner's Redis syncer.
type peer interface {
	// act does the next thing that it has been asked to, and reports whether there was any.
	act() bool
	// woken reports whether the planner has news for it, and eager whether it has
	// any for the planner.
	woken() bool
	eager() bool
	// request returns its half of an exchange. The planner's half is handed to back.
	request(back func(reply message)) message
	// restart loses all that it keeps only in memory.
	restart()
}

// A message does its work when it arrives.
type message func()

// A line is the network between a peer and the planner. Requests can be lost,
// repeated, late and out of order. A peer waits only for the reply to its latest.
type line struct {
	peer
	name  string
	world *World
	// cut is true while nothing passes either way.
	cut      bool
	requests []message
	reply    message
	// asked is the number of the request whose reply is waited for.
	asked int
	// unsure is true while a heartbeat could bring either side something that it lacks.
	unsure bool
}

// send puts a request on the wire.
func (l *line) send() {
	if l.cut {
		return
	}
	l.asked++
	l.reply, l.unsure = nil, true
	asked := l.asked
	l.requests = append(l.requests, l.request(func(reply message) {
		if l.asked == asked && l.reply == nil {
			l.reply = reply
		}
	}))
}

// deliver hands the planner the oldest request on the wire.
func (l *line) deliver() {
	if len(l.requests) == 0 {
		return
	}
	arrive := l.requests[0]
	if l.requests = l.requests[1:]; l.world.term != nil {
		arrive()
	}
	l.unsure = true
}

// hear hands the peer its reply, if that has come.
func (l *line) hear() {
	if reply := l.reply; reply != nil {
		l.asked++
		l.reply = nil
		reply()
	}
}

// lose drops the oldest request, and the reply.
func (l *line) lose() {
	l.asked++
	l.requests, l.reply, l.unsure = l.requests[min(1, len(l.requests)):], nil, true
}

// repeat puts the oldest request on the wire again, behind the others.
func (l *line) repeat() {
	if len(l.requests) > 0 {
		l.requests = append(l.requests, l.requests[0])
	}
}

// reorder turns the requests on the wire round.
func (l *line) reorder() { slices.Reverse(l.requests) }

// sever cuts the line, and loses what is on the wire.
func (l *line) sever() {
	l.lose()
	l.cut, l.requests = true, nil
}

// bounce restarts the peer. What it has sent may still arrive.
func (l *line) bounce() {
	l.asked++
	l.reply, l.unsure = nil, true
	l.restart()
}

// call makes one whole exchange, after the requests that are on the wire.
func (l *line) call() {
	for l.send(); len(l.requests) > 0; {
		l.deliver()
	}
	if l.reply != nil {
		l.unsure = false
		l.hear()
	}
}

// exchange takes a peer once round, and reports whether anything happened.
func (l *line) exchange() bool {
	if l.cut || l.world.term == nil {
		return l.act()
	}
	called := l.unsure || l.woken()
	if called {
		l.call()
	}
	acted := l.act()
	if l.eager() {
		l.call()
		return true
	}
	return called || acted
}
