package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/drover-fleet/drover/internal/storage/artifact"
	"github.com/drover-fleet/drover/internal/storage/report"
	"github.com/drover-fleet/drover/pkg/manifest"
)

// packScripts bundles the scripts of a resource, unless it names a bundle already.
func (b *packedManifest) packScripts(name, dir string, exclude ...string) error {
	resource := b.Resources[name]
	if resource.Script == nil || resource.Artifact.SHA256 != "" {
		return nil
	}
	packed, digest, err := artifact.Freeze(dir, resource, exclude...)
	if err != nil {
		prefix := "resources." + name + ".script."
		return fmt.Errorf("%s%s", prefix, strings.ReplaceAll(err.Error(), "\n", "\n"+prefix))
	}
	b.packed["the scripts of "+name] = packed
	resource.Artifact, resource.Script.Digest = manifest.Artifact{SHA256: packed.SHA256}, digest
	b.Resources[name] = resource
	return nil
}

// byPosition puts the name of a script resource in the place of each number that
// is its position, unless a resource has that number for a name.
func byPosition(m *manifest.Manifest, only []string) []string {
	named := slices.Clone(only)
	for name, r := range m.Resources {
		for n, given := range only {
			if _, exists := m.Resources[given]; !exists && r.Script != nil && given == strconv.Itoa(r.Script.Position) {
				named[n] = name
			}
		}
	}
	return named
}

// A shownBundle is a bundle as `bundle` shows it.
type shownBundle struct {
	Resource string          `json:"resource"`
	SHA256   string          `json:"sha256"`
	Files    []artifact.File `json:"files"`
}

func (p *program) bundleCommand() *cobra.Command {
	var output string
	command := p.withJSON(&cobra.Command{
		Use: "bundle RELEASE [RESOURCE]", Short: "Print the exact scripts and variables of a release's script resources",
		Args: cobra.RangeArgs(1, 2), ValidArgsFunction: p.complete(releaseNames),
		RunE: p.remotely(func(ctx context.Context, c remote, args []string) error {
			r, err := reportOf(ctx, c, args[0])
			if err != nil {
				return err
			}
			bundles, err := bundlesOf(r, optional(args[1:]))
			if err != nil {
				return err
			}
			if output != "" && slices.ContainsFunc(bundles, func(b report.Bundle) bool { return b.Resource != bundles[0].Resource }) {
				return badUsage(fmt.Errorf("--output saves one bundle; name a resource, such as %s", bundles[0].Resource))
			}
			var all []shownBundle
			for _, b := range bundles {
				archive, err := c.BundleOf(ctx, r, b.SHA256)
				if err != nil {
					return err
				}
				if output != "" {
					return failure(os.WriteFile(output, archive, 0o600))
				}
				files, err := artifact.Thaw(archive)
				if err != nil {
					return failure(err)
				}
				all = append(all, shownBundle{b.Resource, b.SHA256, files})
			}
			return show(p, all, func() { p.printBundles(all) })
		}),
	})
	command.Flags().StringVarP(&output, "output", "o", "", "save the tar.gz as `FILE` instead")
	return command
}

func bundlesOf(r *report.Report, resource string) ([]report.Bundle, error) {
	bundles := slices.DeleteFunc(r.Bundles(), func(b report.Bundle) bool { return resource != "" && b.Resource != resource })
	if len(bundles) == 0 {
		return nil, badUsage(fmt.Errorf("the report of %s refers to no bundle of %s", r.Release, cmp.Or(resource, "a script resource")))
	}
	return bundles, nil
}

func (p *program) printBundles(bundles []shownBundle) {
	for _, b := range bundles {
		p.print(fmt.Sprintf("%s: sha256:%s", b.Resource, b.SHA256))
		for _, f := range b.Files {
			if p.print("\n==> " + f.Name + " <=="); utf8.ValidString(f.Content) {
				p.print(strings.TrimSuffix(f.Content, "\n"))
			} else {
				p.print(fmt.Sprintf("(%d bytes that are not text)", len(f.Content)))
			}
		}
		p.print("")
	}
}
