package sim

import (
	"reflect"

	"github.com/drover-fleet/drover/internal/planning"
)

// A peer is a host, a gateway or Redis.
type peer interface {
	// hear takes in what the planner wants now.
	hear()
	// act does the next thing that the peer has been asked to.
	act()
	// report returns all that the peer has to say, in values that it will not change.
	report() []planning.Input
}

// A link carries a peer's reports. They may be late or repeated, and never
// overtake each other.
type link struct {
	peer
	// cut is true while nothing passes either way.
	cut    bool
	onWire [][]planning.Input
	// last is the latest report to have been sent.
	last []planning.Input
}

// send puts the peer's report on the wire, if it is news.
func (l *link) send() {
	if report := l.report(); !l.cut && !reflect.DeepEqual(report, l.last) {
		l.onWire, l.last = append(l.onWire, report), report
	}
}

// sever cuts the link, and loses what is on the wire.
func (l *link) sever() { l.cut, l.onWire, l.last = true, nil, nil }

// deliver hands the planner the oldest report on the wire.
func (w *World) deliver(l *link) {
	if len(l.onWire) > 0 {
		report := l.onWire[0]
		l.onWire = l.onWire[1:]
		w.step(report...)
	}
}

// exchange takes a peer once round, and reports whether it had news.
func (w *World) exchange(l *link) bool {
	if !l.cut {
		l.hear()
	}
	l.act()
	l.send()
	news := len(l.onWire) > 0
	for len(l.onWire) > 0 {
		w.deliver(l)
	}
	return news
}
