// Package version says which release a binary is.
package version

import "runtime/debug"

// release is set by the linker.
var release string

// String returns the release, or the module version that `go install` recorded.
func String() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}
