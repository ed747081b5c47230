package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
)

func TestTimeoutMustBeAboveZero(t *testing.T) {
	t.Parallel()
	var flags followFlags
	command := &cobra.Command{}
	flags.register(command, true)
	for _, text := range []string{"0", "-1s", "30", "soon"} {
		if err := command.ParseFlags([]string{"--timeout", text}); err == nil || !strings.Contains(err.Error(), "above zero") {
			t.Errorf("--timeout %s: %v", text, err)
		}
	}
	if err := command.ParseFlags([]string{"--timeout", "90s"}); err != nil || flags.timeout != 90*time.Second {
		t.Errorf("got %s, %v", flags.timeout, err)
	}
}
