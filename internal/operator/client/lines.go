package client

import (
	"slices"
	"time"
)

// LinePatience is how long a follower waits for the end of a line before it shows what there
// is, such as the name of a migration that hangs.
const LinePatience = time.Second

// A LineJoiner puts together the lines that consecutive reads of a log have cut apart.
type LineJoiner struct {
	held []LogLine
	// open has an entry for each instance whose last line is unfinished. It holds the time since
	// when some of that line has been held, or zero if none is.
	open map[string]time.Time
}

// Join returns the lines of one more read. It holds an unfinished line back for the next
// call, unless it has done so for as long as patience.
func (j *LineJoiner) Join(pieces []LogLine, patience time.Duration) []LogLine {
	if j.open == nil {
		j.open = map[string]time.Time{}
	}
	lines, last := []LogLine{}, map[string]int{}
	for _, piece := range slices.Concat(j.held, pieces) {
		since, continues := j.open[piece.Instance]
		switch at, ok := last[piece.Instance]; {
		case ok && lines[at].Unfinished:
			lines[at].Line, lines[at].Unfinished = lines[at].Line+piece.Line, piece.Unfinished
		case continues && piece.Line == "": // It only ends a line that has been shown.
		default:
			last[piece.Instance], lines = len(lines), append(lines, piece)
		}
		if !piece.Unfinished {
			delete(j.open, piece.Instance)
		} else if since.IsZero() {
			j.open[piece.Instance] = time.Now()
		}
	}
	j.held = nil
	return slices.DeleteFunc(lines, func(line LogLine) bool {
		hold := line.Unfinished && time.Since(j.open[line.Instance]) < patience
		if hold {
			j.held = append(j.held, line)
		} else if line.Unfinished {
			j.open[line.Instance] = time.Time{}
		}
		return hold
	})
}
