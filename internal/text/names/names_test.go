package names_test

import (
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/text/names"
)

func TestCheck(t *testing.T) {
	for _, name := range []string{"a", "0", "Web_1-b", strings.Repeat("a", 63)} {
		if err := names.Check("host", name); err != nil {
			t.Error(err)
		}
	}
	for _, name := range []string{"", "-a", "_a", "a.b", "a b", "a\n", "*", ">", "..", "a/b", "ö", strings.Repeat("a", 64), strings.Repeat("a", 9999)} {
		err := names.Check("host", name)
		if err == nil || !strings.Contains(err.Error(), "host name") || strings.Contains(err.Error(), "\n") || len(err.Error()) > 200 {
			t.Errorf("Check(%.70q) = %v, want one short line about a host name", name, err)
		}
	}
}
