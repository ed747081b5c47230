package runpodtest

import (
	"encoding/json"
	"net/http"
	"slices"
)

// A Fault spoils calls. Unless it is Late, they take no effect.
type Fault struct {
	Route string
	// Name, if set, confines the fault to endpoints of that name.
	Name string
	// Times is how many calls are spoiled. Zero is one, and -1 is all of them.
	Times int

	// Status answers with an error, whose cause is Detail.
	Status             int
	Detail, RetryAfter string
	// Drop closes the connection with no answer, and Hang first waits for the caller to give up.
	Drop, Hang bool
	// Late lets the call take effect, so that only its answer is spoiled.
	Late bool
}

// Fail adds a fault, and returns a function that takes it away.
func (s *Server) Fail(f Fault) (mend func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.Drop = f.Drop || f.Hang; f.Times == 0 {
		f.Times = 1
	}
	s.faults = append(s.faults, &f)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		f.Times = 0
	}
}

// note logs a call, and returns the fault that it meets, if any.
func (s *Server) note(r *http.Request, body []byte) Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	var subject struct{ Name string }
	if e := s.find(r.PathValue("id")); e != nil {
		subject.Name = e.Name
	} else {
		_ = json.Unmarshal(body, &subject) // Most calls have no body.
	}
	s.calls = append(s.calls, Call{Route: r.Pattern, Name: subject.Name, Body: string(body)})

	i := slices.IndexFunc(s.faults, func(f *Fault) bool {
		return f.Times != 0 && f.Route == r.Pattern && (f.Name == "" || f.Name == subject.Name)
	})
	if i < 0 {
		return Fault{}
	}
	s.faults[i].Times--
	return *s.faults[i]
}
