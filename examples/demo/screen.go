package main

import (
	"context"
	"fmt"
	"os"
	"time"
)

// A screen narrates the demo. On a terminal it uses colour, and leaves time to read.
type screen struct {
	pause  time.Duration
	colour bool
}

func newScreen(pause time.Duration) screen {
	if info, err := os.Stdout.Stat(); err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return screen{}
	}
	return screen{pause: pause, colour: os.Getenv("NO_COLOR") == ""}
}

func (s screen) heading(ctx context.Context, title string) {
	fmt.Printf("\n%s\n\n", s.paint("1;36", "== "+title))
	select {
	case <-time.After(s.pause):
	case <-ctx.Done():
	}
}

func (s screen) prompt(command string) { fmt.Println(s.paint("1", "$ "+command)) }

func (s screen) paint(style, text string) string {
	if !s.colour {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}
