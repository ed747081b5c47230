package draft

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-fleet/drover/internal/operator/importer/internal/credential"
	"github.com/drover-fleet/drover/internal/operator/importer/internal/source"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// SetCommand sets the container's command.
func (r *Resource) SetCommand(from *source.Node, command manifest.Command) {
	r.Command, r.lines.command = r.admit(command), from
}

// SetEntrypoint sets the container's entrypoint.
func (r *Resource) SetEntrypoint(from *source.Node, args []string) {
	r.Entrypoint, r.lines.entrypoint = r.admit(manifest.Command{Args: args}), from
}

// SetCheck sets the resource's one exec check.
func (r *Resource) SetCheck(from *source.Node, check manifest.Check) {
	check.Exec.Command = r.admit(check.Exec.Command)
	r.Checks, r.lines.check = []manifest.Check{check}, from
}

func (r *Resource) admit(command manifest.Command) manifest.Command {
	text := strings.Join(command.Argv(), " ")
	if !r.draft.Spend(len(text)) || len(command.Argv()) == 0 {
		return manifest.Command{}
	}
	r.draft.Remember("", text)
	return command
}

func (r *Resource) settleCommands() {
	if len(r.Checks) > 0 {
		exec := r.Checks[0].Exec
		exec.Command = r.settleCommand(r.lines.check, exec.Command, true)
	}
	entrypoint, from := r.Entrypoint.Args, r.lines.command
	if len(entrypoint) == 0 || entrypoint[0] == "" {
		r.Command = r.settleCommand(from, r.Command, len(entrypoint) > 0)
		return
	}
	if len(r.Command.Argv()) == 0 {
		from = r.lines.entrypoint
	}
	whole := r.settleCommand(from, manifest.Command{Args: slices.Concat(entrypoint, r.Command.Argv())}, true)
	switch {
	case whole.Shell != "":
		r.Entrypoint, r.Command = whole, manifest.Command{}
	case r.Command.Shell != "":
		r.Entrypoint.Args, r.Command.Shell = whole.Args[:len(entrypoint)], whole.Args[len(whole.Args)-1]
	case len(r.Command.Args) > 0:
		r.Entrypoint.Args, r.Command.Args = whole.Args[:len(entrypoint)], whole.Args[len(entrypoint):]
	default:
		r.Entrypoint = whole
	}
}

// settleCommand returns a command that does the same and holds no credential. Only a
// shell can put a secret among arguments, so a list that needs one becomes a line.
// Whole says that the image puts no entrypoint of its own before the command.
func (r *Resource) settleCommand(from *source.Node, c manifest.Command, whole bool) manifest.Command {
	if c.Shell != "" {
		return manifest.Command{Shell: r.settleLine(from, c.Shell)}
	}
	args := slices.Clone(c.Args)
	line := shellLine(args)
	others := slices.Clone(args)
	if line >= 0 {
		args[line], others[line] = r.settleLine(from, args[line]), ""
	}
	for _, arg := range others {
		refuseSubstitution(from, readOnStart, arg)
	}
	spans := r.findInArgs(others)
	switch {
	case len(spans) == 0:
		return manifest.Command{Args: args}
	case !whole && strings.HasPrefix(args[0], "-"):
		from.Refusef("an argument holds a credential or a variable of the hosts, and only a shell can pass it to the image's entrypoint; " +
			"write that entrypoint in the file, or move the value to a variable that the program reads")
	case whole:
		from.Warnf("runs under /bin/sh, which the image must have, so that a secret can stand among its arguments")
	default:
		from.Warnf("runs under /bin/sh so that a secret can stand among its arguments; the image must have one, and no entrypoint that takes these as its own")
	}
	words := []string{"exec"}
	for i, arg := range args {
		var word strings.Builder
		rest := 0
		for _, s := range spans[i] {
			word.WriteString(quotePart(arg[rest:s.Start]) + `"${` + r.secretFor(from, s, arg) + `}"`)
			rest = s.End
		}
		if word.WriteString(quotePart(arg[rest:])); arg == "" {
			word.WriteString("''")
		}
		words = append(words, word.String())
	}
	return manifest.Command{Shell: strings.Join(words, " ")}
}

var shellFlag = regexp.MustCompile(`^-[a-z]*c$`)

// shellLine returns which of args is a line for a shell, or -1.
func shellLine(args []string) int {
	shell := slices.IndexFunc(args, func(arg string) bool {
		return slices.Contains([]string{"sh", "bash", "ash", "dash", "zsh"}, path.Base(arg))
	})
	if flag := slices.IndexFunc(args[shell+1:], shellFlag.MatchString); shell >= 0 && flag >= 0 && shell+flag+2 < len(args) {
		return shell + flag + 2
	}
	return -1
}

// findInArgs returns the credentials in each of args that has any. They are searched as
// one text, since a flag names the argument after it.
func (r *Resource) findInArgs(args []string) map[int][]credential.Span {
	found := map[int][]credential.Span{}
	spans := r.draft.vault.find(strings.Join(args, " "))
	offset := 0
	for i, arg := range args {
		for ; len(spans) > 0 && spans[0].Start < offset+len(arg); spans = spans[1:] {
			s := credential.Span{Start: max(spans[0].Start-offset, 0), End: min(spans[0].End-offset, len(arg)), Name: spans[0].Name}
			// A flag's value is all of its argument, with any spaces and quotes in it.
			if before := strings.TrimRight(arg[:s.Start], `"'`); credential.Name(s.Name) &&
				(before == "" && i > 0 && strings.TrimLeft(args[i-1], "-") == s.Name || strings.TrimLeft(before, "-") == s.Name+"=") {
				s.Start, s.End = len(before), len(arg)
			}
			if earlier := found[i]; s.Start < s.End && (len(earlier) == 0 || earlier[len(earlier)-1].End <= s.Start) {
				found[i] = append(earlier, s)
			}
		}
		offset += len(arg) + 1
	}
	return found
}

// secretFor returns the variable of r that holds the credential at s in text.
func (r *Resource) secretFor(from *source.Node, s credential.Span, text string) string {
	value := text[s.Start:s.End]
	if name, ok := r.holders[value]; ok || r.draft.Refused() {
		return name
	}
	name, withheld := credential.Variable(value)
	if !withheld {
		name = variableName(s.Name)
	}
	name = unique(name, "arg", func(name string) bool {
		_, set := r.Env[name]
		return set || r.Secrets[name].Env != "" || r.sets(name)
	})
	r.addSecret(from, name, value, "what ${"+name+"} replaces here")
	return name
}
