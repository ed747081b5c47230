// Package version says which Drover this is.
package version

import "runtime/debug"

// String returns the module version that the binary was built from, or "devel".
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
