package known

import (
	"path"
	"slices"
	"strings"
)

var (
	// launcher matches words that only run the rest of a command.
	launcher = re(`^(\w+=\S*|-\S*|exec|env|nohup|do|then|else|tini|dumb-init|docker-entrypoint\.sh|` +
		`(python|ruby)[\d.]*|bundler?[\d.]* exec|(poetry|uv|pipenv|pdm) run|(gosu|su-exec) \S+) `)
	// folder matches the path before a program's name.
	folder = re(`^[^\s=]*/`)
	// plumbing matches the programs that wrappers are made of, which hold no work.
	plumbing = re(`^((ba|da|a|z)?sh|busybox|tini|dumb-init|docker-init|su|sudo|runuser|timeout|flock|npm|yarn|uv|poetry|` +
		`sleep|tee|tail|cat|logger|ts)( |$)`)

	quoted    = re(`"[^"]*"|'[^']*'`)
	separator = re(`[;&|()\n]`)
	// shellLine matches a command that hands a line to a shell, up to that line.
	shellLine = re(`^(\S*/)?(ba|da|a|z)?sh -\w*c$`)
)

// Line returns the text that a process's arguments or title are matched as.
func Line(args []string) string { return strings.Join(strings.Fields(strings.Join(args, " ")), " ") }

// Plumbing reports whether a process with this command line is a shell or the like.
func Plumbing(line string) bool { return plumbing.MatchString(folder.ReplaceAllString(line, "")) }

// unwrap leaves out all that comes before the name of the program that a command runs.
func unwrap(line string) string {
	for {
		line = folder.ReplaceAllString(line, "")
		prefix := launcher.FindString(line)
		if prefix == "" {
			return line
		}
		line = line[len(prefix):]
	}
}

// InLine returns the program that a process with this command line or title is, or nil.
func InLine(line string) *Program { return first(func(p *Program) bool { return p.Runs(line) }) }

// InCommand returns the program that a command names, or nil.
func InCommand(argv []string) *Program {
	lines := []string{Line(argv)}
	if len(argv) > 2 && shellLine.MatchString(Line(argv[:2])) {
		lines = simpleCommands(argv[2])
	}
	return first(func(p *Program) bool { return slices.ContainsFunc(lines, p.Runs) })
}

// simpleCommands splits a shell line into its commands, well enough to read their names.
func simpleCommands(script string) (lines []string) {
	script = quoted.ReplaceAllStringFunc(strings.ReplaceAll(script, "\\\n", " "), func(text string) string {
		return strings.Join(strings.Fields(separator.ReplaceAllString(text[1:len(text)-1], " ")), "_")
	})
	for _, command := range separator.Split(script, -1) {
		lines = append(lines, Line([]string{command}))
	}
	return lines
}

// InImage returns the program that an image is named for, or nil.
func InImage(image string) *Program {
	name, _, _ := strings.Cut(image, "@")
	name, _, _ = strings.Cut(path.Base(name), ":")
	return Named(name)
}
