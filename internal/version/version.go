// Package version says which Drover this is.
package version

import "runtime/debug"

// stamp is set by the linker in a release's archives.
var stamp string

// String returns the version that the binary was built from, or "devel".
func String() string {
	if stamp != "" {
		return stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
