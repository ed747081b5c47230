package sim

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// setting matches one setting of a resource as [Random] writes it.
	setting = regexp.MustCompile(`\w+: ("[^"]*"|[\w/]+|\[[^\]]*\]|\{[^{}]*\}|\{\w+: \{[^{}]*\}\}), `)
	// particulars matches what may differ between two failures of one kind.
	particulars = regexp.MustCompile(`\d+|(?s)[:\n].*`)
)

// Shrink returns a short script that fails as the run does. It drops commands, and
// then the settings of manifests, for as long as any can go.
func (r Run) Shrink() []string {
	script, want := r.Script, r.Kind()
	try := func(shorter []string) {
		if r.replay(shorter).Kind() == want {
			script = shorter
		}
	}
	for size := 0; size != len(strings.Join(script, "")); {
		size = len(strings.Join(script, ""))
		for width := 4; width > 0; width /= 2 {
			for n := len(script) - width; n >= 0; n = min(n-1, len(script)-width) {
				if !slices.ContainsFunc(script[n:n+width], ends) {
					try(slices.Concat(script[:n], script[n+width:]))
				}
			}
		}
		for n, line := range script {
			for _, at := range slices.Backward(setting.FindAllStringIndex(line, -1)) {
				try(slices.Concat(script[:n], []string{script[n][:at[0]] + script[n][at[1]:]}, script[n+1:]))
			}
		}
	}
	return script
}

// ends reports whether a command is one without which no fleet need converge.
func ends(line string) bool {
	return line == "calm" || strings.HasPrefix(line, "hosts h1") || strings.Contains(line, lastVersion)
}

// Kind says how a run failed, without the particulars, or returns "".
func (r Run) Kind() string {
	if r.Err == nil {
		return ""
	}
	return particulars.ReplaceAllString(r.Err.Error(), "")
}

// replay plays another script in a world like the run's.
func (r Run) replay(script []string) Run {
	w, again := newWorld(newStore(r.audited), newStory(false)), Run{Script: script}
	for _, line := range script {
		if _, again.Err = w.Do(line); again.Err != nil {
			break
		}
	}
	return again
}
