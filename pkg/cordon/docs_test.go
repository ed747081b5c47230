package cordon_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/testkit/redistest"
	"github.com/drover-fleet/drover/pkg/cordon"
)

var scripts = []string{"admit.lua", "renew.lua", "release.lua"}

// blocks returns the manual's code blocks in one language.
func blocks(t *testing.T, language string) (found []string) {
	page, err := os.ReadFile("../../docs/redis.md")
	must(t, err)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(page, -1) {
		found = append(found, string(match[1]))
	}
	return found
}

func TestTheManualMatchesTheCode(t *testing.T) {
	t.Parallel()
	for i, name := range scripts {
		source, err := os.ReadFile(name)
		must(t, err)
		if shown := blocks(t, "lua"); len(shown) != len(scripts) || shown[i] != string(source) {
			t.Errorf("docs/redis.md does not show %s as it is", name)
		}
	}
	decoder := json.NewDecoder(strings.NewReader(blocks(t, "json")[0]))
	decoder.DisallowUnknownFields()
	must(t, decoder.Decode(new(cordon.Record)))
}

// runs checks a program of the manual.
func runs(t *testing.T, server *redistest.Server, code int, output string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "DROVER_REDIS="+server.URL)
	got, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code || !strings.Contains(string(got), output) {
		t.Errorf("%v and %q, want exit %d and %q", err, got, code, output)
	}
}

func TestTheManualsShellDispatcher(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("redis-cli"); err != nil {
		t.Skip("redis-cli is not on PATH")
	}
	server := redistest.Start(t)
	redis := server.Connect()
	dispatch := []string{"sh", "-c", blocks(t, "sh")[0], "dispatch", "h1/i1", "h1/i2"}
	runs(t, server, 0, "h1/i1", dispatch...)
	must(t, redis.Set(t.Context(), instanceKey, 1, 0).Err())
	runs(t, server, 0, "h1/i2", dispatch...)
	must(t, redis.Set(t.Context(), hostKey, 1, 0).Err())
	runs(t, server, 75, "", dispatch...)
	server.Stop()
	runs(t, server, 4, "cannot be asked", dispatch...)
}
