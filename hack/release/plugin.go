package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const krewHead = `apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: readiness
spec:
  version: %s
  homepage: %s
  shortDescription: See why node readiness rules hold a node
  description: |
    Shows which nodes the Node Readiness Controller holds, and why.
  platforms:
`

const krewPlatform = `  - selector:
      matchLabels: {os: %s, arch: %s}
    uri: %s/%s
    sha256: "%x"
    bin: %s
`

// writePlugin writes an archive for each platform, and the krew manifest that lists them.
func writePlugin(built programs, version, url, dir string) error {
	manifest := fmt.Appendf(nil, krewHead, version, homepage)
	for _, platform := range built.platforms {
		system, arch, _ := strings.Cut(platform, "/")
		program, err := built.read(platform, "kubectl-readiness")
		if err != nil {
			return err
		}
		pack, extension := tarGzOf, "tar.gz"
		if system == "windows" {
			pack, extension = zipOf, "zip"
			program.name += ".exe"
		}
		archive, err := pack(program)
		if err != nil {
			return fmt.Errorf("pack the plugin for %s: %w", platform, err)
		}
		name := fmt.Sprintf("kubectl-readiness_%s_%s_%s.%s", version, system, arch, extension)
		if err := os.WriteFile(filepath.Join(dir, name), archive, 0o644); err != nil {
			return err
		}
		manifest = fmt.Appendf(manifest, krewPlatform, system, arch, url, name, sha256.Sum256(archive), program.name)
	}
	return os.WriteFile(filepath.Join(dir, "readiness.yaml"), manifest, 0o644)
}
