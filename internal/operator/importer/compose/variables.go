package compose

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
	"github.com/compose-spec/compose-go/v2/template"

	"github.com/drover-fleet/drover/internal/operator/importer/internal/credential"
	"github.com/drover-fleet/drover/internal/operator/importer/internal/source"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// scalar returns a value of the file, with its variables replaced.
func (p *project) scalar(n *source.Node) any {
	keys := append(n.Keys(), "", "", "")
	// A container reads these itself, so a secret can stand in them.
	runtime := keys[0] == "services" &&
		(slices.Contains([]string{"environment", "command", "entrypoint"}, keys[2]) || keys[2] == "healthcheck" && keys[3] == "test")
	if bare, ok := n.Bare(); ok && !runtime {
		return bare
	}
	if !strings.Contains(n.Text(), "$") {
		return n.Text()
	}
	text, err := template.SubstituteWithOptions(n.Text(), func(name string) (string, bool) { return p.lookup(n, name, runtime) }, template.WithoutLogging)
	if missing, ok := errors.AsType[*template.MissingRequiredError](err); ok {
		n.Refusef("needs the variable %.80s; set it in .env", missing.Variable)
	} else if err != nil {
		n.Refusef("has a $ that starts no variable; write $$ for the sign itself")
	}
	return text
}

// lookup returns what a variable stands for in n. Only .env can give it a value, and
// at run time the hosts.
func (p *project) lookup(n *source.Node, name string, runtime bool) (value string, set bool) {
	value, set = p.dotenv[name]
	optional := slices.ContainsFunc([]string{":-", "-", ":+", "+"}, func(operator string) bool { return strings.Contains(n.Text(), "${"+name+operator) })
	switch {
	case !p.Spend(len(value) + len(n.Text())/64): // Each look-up also searches the text.
		return "", true
	case runtime && (set && secret(name, value) || !set && (!optional || credential.Name(name) && !harmlessDefault(n, name))):
		p.Remember(name, value)
		return credential.Withheld(name), true
	case credential.Held(name, value):
		n.Warnf("${%.80s} is a credential, which cannot be kept secret here, and is left empty", name)
		return "", true
	case set:
		n.Warnf("${%.80s} is fixed at its value in .env", name)
	case optional:
		n.Warnf("${%.80s} is fixed at its default; the shell's variables are not read, and .env does not set it", name)
	case strings.Contains(n.Text(), "${"+name+":?"), strings.Contains(n.Text(), "${"+name+"?"):
	default:
		n.Warnf("${%.80s} is left empty; the shell's variables are not read, so set it in .env", name)
		return "", true
	}
	return value, set
}

// harmlessDefault reports whether n gives a variable a default that is no credential.
func harmlessDefault(n *source.Node, name string) bool {
	variable := template.ExtractVariables(map[string]any{"": n.Text()}, nil)[name]
	return variable.DefaultValue != "" && !credential.Named(name, variable.DefaultValue)
}

// secret reports whether a variable of an env file is a credential. Such files exist to
// hold them, so looking like one is enough.
func secret(name, value string) bool { return credential.Held(name, value) || credential.Random(value) }

// readEnvFile returns the variables of a file in the project's folder.
func (p *project) readEnvFile(from *source.Node, name string, required bool) map[string]string {
	name = path.Clean(name)
	if variables, ok := p.envFiles[name]; ok {
		return variables
	}
	data, err := readSmall(p.folder.Files, name)
	if err != nil {
		if required || !errors.Is(err, fs.ErrNotExist) {
			from.Warnf("the variables of %.80s are not carried over: %v", name, err)
		}
		return nil
	}
	// One variable may be made of others. Those are taken from a first reading, in which
	// none is replaced, so that no file can double itself line by line.
	first, err := dotenv.ParseWithLookup(bytes.NewReader(data), func(name string) (string, bool) { return credential.Withheld(name), true })
	if err != nil {
		from.Refusef("%.80s is not a list of NAME=VALUE lines", name) // The library's error would quote a value.
		return nil
	}
	p.envFiles[name], err = dotenv.ParseWithLookup(bytes.NewReader(data), func(name string) (string, bool) {
		value, set := p.dotenv[name]
		if !set {
			value, set = first[name]
		}
		if !set || secret(name, value) || !p.Spend(len(value)) {
			return credential.Withheld(name), true
		}
		return value, true
	})
	if err != nil {
		from.Refusef("%.80s requires a variable that is empty", name)
	}
	return p.envFiles[name]
}

func readSmall(files fs.FS, name string) ([]byte, error) {
	if !fs.ValidPath(name) {
		return nil, errors.New("it lies outside the Compose file's folder")
	}
	switch info, err := fs.Stat(files, name); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fs.ErrNotExist
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a plain file")
	case info.Size() > manifest.MaxSize:
		return nil, errors.New(source.TooLarge)
	}
	return fs.ReadFile(files, name)
}

// convertEnv sets the variables of each env_file, and over them those of environment.
func (s *service) convertEnv() {
	from := s.node.Peek("env_file")
	for _, file := range take(&s.config.EnvFiles) {
		if file.Format != "" {
			from.Warnf("the variables of %.80s are not carried over: it has a format of its own", file.Path)
			continue
		}
		variables := s.readEnvFile(from, file.Path, bool(file.Required))
		if len(variables) > 0 {
			from.Warnf("the values of %.80s are copied into the manifest, except those that look like credentials; check them", file.Path)
		}
		for name, value := range variables {
			s.setFromFile(from.Peek(name), name, value)
		}
	}
	for name, value := range take(&s.config.Environment) {
		at := s.node.Peek("environment", name)
		if value != nil {
			s.r.Setenv(at, name, *value)
		} else if inherited, ok := s.dotenv[name]; ok {
			s.setFromFile(at, name, inherited)
		} else {
			s.r.SetSecret(at, name, credential.Withheld(name))
		}
	}
}

func (s *service) setFromFile(from *source.Node, name, value string) {
	switch {
	case !secret(name, value):
		s.r.Setenv(from, name, value)
	case value == s.dotenv[name]: // It is the secret that ${NAME} stands for, and hosts hold it once.
		s.Remember(name, value)
		s.r.SetSecret(from, name, credential.Withheld(name))
	default:
		s.r.SetSecret(from, name, value)
	}
}
