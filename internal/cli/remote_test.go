package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheMoreSpecificSettingChoosesTheWay(t *testing.T) {
	const both = "DROVER_NATS=n\nDROVER_API=http://file.invalid\nDROVER_TOKEN=t\n"
	for _, c := range []struct {
		name            string
		flags           program
		variables, file string
		http            bool
		refusal         string
	}{
		{name: "nothing"},
		{name: "a tie in the file", file: both},
		{name: "a tie in variables", variables: "DROVER_NATS DROVER_API DROVER_TOKEN"},
		{name: "a tie in flags", flags: program{nats: "n", api: "a", token: "t"}},
		{name: "NATS by flag", flags: program{nats: "n"}, variables: "DROVER_API DROVER_TOKEN"},
		{name: "only the API in the file", file: "DROVER_API=http://file.invalid\nDROVER_TOKEN=t\n", http: true},
		{name: "the API by variable", variables: "DROVER_API DROVER_TOKEN", file: both, http: true},
		{name: "the API by flag", flags: program{api: "http://file.invalid"}, variables: "DROVER_NATS", file: both, http: true},
		{name: "a token alone", flags: program{token: "t"}, file: both, http: true},
		{name: "a token and no address", variables: "DROVER_TOKEN", http: true, refusal: "no --api"},
		{name: "the file's token and another address", variables: "DROVER_API", file: both, http: true, refusal: "needs --token"},
		{name: "no URL", flags: program{api: "file.invalid:8400", token: "t"}, http: true, refusal: "must be a URL"},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, name := range []string{"DROVER_NATS", "DROVER_API", "DROVER_TOKEN"} {
				if t.Setenv(name, ""); strings.Contains(c.variables, name) {
					t.Setenv(name, "http://variable.invalid")
				}
			}
			p := c.flags
			p.dir = t.TempDir()
			if err := os.WriteFile(filepath.Join(p.dir, "env"), []byte(c.file), 0o600); err != nil {
				t.Fatal(err)
			}
			if p.overHTTP() != c.http {
				t.Fatalf("over HTTP is %v", !c.http)
			}
			if !c.http {
				return
			}
			// Making an HTTP client sends nothing.
			if _, err := p.dial(); (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("got %v, want %q", err, c.refusal)
			}
		})
	}
}
