package report

import (
	"fmt"
	"strings"
	"time"
)

// A page is Markdown in the making. Each block begins with the blank line that
// sets it apart from the one before.
type page struct{ strings.Builder }

func (p *page) heading(title string) { p.paragraph("### " + title) }

func (p *page) paragraph(s string) { p.WriteString("\n" + s + "\n") }

// table returns the head of a table, for [list].
func table(columns ...string) string {
	return "\n" + row(columns...) + strings.Repeat("|---", len(columns)) + "|\n"
}

// list writes head and as many items as fit in budget bytes, and says how many
// it left off. With no items it writes nothing.
func list[T any](p *page, budget int, head, noun string, items []T, render func(T) string) {
	if len(items) == 0 {
		return
	}
	p.WriteString(head)
	for i, item := range items {
		s := render(item)
		if budget -= len(s); budget < 0 {
			p.paragraph(fmt.Sprintf("_Cut to fit: report.json has %s._", count(len(items)-i, "more "+noun)))
			return
		}
		p.WriteString(s)
	}
}

// spans returns as many names as fit in budget bytes, and how many are left.
func spans(budget int, names []string) string {
	var shown []string
	for i, name := range names {
		s := code(name)
		if budget -= len(s) + len(", "); budget < 0 {
			return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), len(names)-i)
		}
		shown = append(shown, s)
	}
	return strings.Join(shown, ", ")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// took rounds a duration to what a reader cares about.
func took(d time.Duration) string {
	switch {
	case d < time.Second:
		return max(d, 0).Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}
