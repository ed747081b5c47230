package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-fleet/drover/internal/storage/report"
	"github.com/drover-fleet/drover/test/rig"
)

// scriptedJob returns an app with one job, which runs a script in the fleet's folder. It
// has the secrets TOKEN and DEBUG.
func scriptedJob(f *rig.Fleet, script string) rig.App {
	f.Write("migrate.sh", script)
	f.Write("token", "s3cret/p@ss")
	f.Write("debug", "1")
	return f.App(fmt.Sprintf(`app: shop
version: ${var.tag}
resources:
  migrate:
    kind: job
    command: cd %[1]s && exec sh migrate.sh
    secrets: {TOKEN: {file: %[1]s/token}, DEBUG: {file: %[1]s/debug}}
`, f.Dir))
}

func TestApplyShowsAJobsOutputWhileItRuns(t *testing.T) {
	overBoth(t, func(t *testing.T, f *rig.Fleet, way string) {
		apply := scriptedJob(f, `
printf 'as s3cret%%2Fp%%40ss \033[2J caf\351\n'
printf 'Applying 0001...'
until [ -e unlocked ]; do sleep 0.05; done
printf ' OK\nthe last word is s3c'
exit 3
`).Start("apply", "v1", way).AwaitOutput("migrate │ Applying 0001...")
		wantText(t, f.Run(passed, "logs", "shop/migrate", way).Stdout(), "| Applying 0001...\n")
		f.Write("unlocked", "")

		shown := apply.Exits(failed).Stderr()
		wantText(t, shown, `migrate │ as *** \x1b[2J caf\xe9`+"\n", "migrate │ the last word is s3c\n✗ run", "too short to mask, and shows in its logs: DEBUG;")
		if n := strings.Count(shown, "Applying"); n != 1 {
			t.Errorf("a line is shown %d times:\n%s", n, shown)
		}
		r := rig.JSON[report.Report](apply)
		wantText(t, r.Markdown(), "as ***", "Applying 0001... OK", "the last word is s3c", "too short to mask")
	})
}

func TestApplyBoundsAJobsOutputAndLogsHasAllOfIt(t *testing.T) {
	t.Parallel()
	f := rig.Up(t, 1)
	shown := scriptedJob(f, `seq 20000; head -c 300000 /dev/zero | tr '\0' x; printf '\ndone'`).Start("apply", "v1").Exits(passed).Stderr()
	wantText(t, shown, "lines left out here", "migrate │ 20000\n", "x…\n", "migrate │ done\n✓ run")
	if lines := strings.Count(shown, "\n"); lines > 1500 {
		t.Errorf("%d lines are shown", lines)
	}
	logs := f.Run(passed, "logs", "shop/migrate", "--tail", "30000").Stdout()
	if lines := strings.Count(logs, "\n"); lines != 20002 || !strings.Contains(logs, "| "+strings.Repeat("x", 300000)+"\n") {
		t.Errorf("logs has %d lines, or the long one is not whole", lines)
	}
}
