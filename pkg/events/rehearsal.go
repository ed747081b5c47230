package events

// A Rehearsal says what a release of kind [Rehearse] tries out.
type Rehearsal struct {
	// TemporaryApp is the name that the manifest is deployed under.
	TemporaryApp string   `json:"temporary_app"`
	Identity     Identity `json:"identity"`
	// Resumes is the rehearsal that this one goes on from.
	Resumes string `json:"resumes,omitempty"`
}

// An Identity is what must be the same for one rehearsal to resume another.
type Identity struct {
	// Manifest is "sha256:" and the digest of the manifest, with its overlays,
	// variables and artifacts.
	Manifest string `json:"manifest"`
	Commit   string `json:"commit"`
	Fleet    string `json:"fleet"`
	// Actions are those that were selected, in order.
	Actions []string `json:"actions"`
}

// A Leftover is something of a rehearsal's that has not been seen to go.
type Leftover struct {
	// Kind is instance, container, network or volume; remote, whose Name is its id
	// or else its mark; or host, for one that could not say what it has.
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Host   string `json:"host"`
	Reason string `json:"reason,omitempty"`
}

// String names the thing, and says why it is left.
func (l Leftover) String() string {
	text := l.Kind + " " + l.Name
	if l.Name != l.Host {
		text += " on " + l.Host
	}
	if l.Reason != "" {
		text += ": " + l.Reason
	}
	return text
}
