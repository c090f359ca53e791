package testcluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

var root = sync.OnceValue(func() string {
	dir, _ := os.Getwd() // On failure the search ends at once, and paths stay relative.
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return "."
})

// RepoPath returns the path of a file in the checkout that holds the working directory.
func RepoPath(elements ...string) string {
	return filepath.Join(append([]string{root()}, elements...)...)
}

// Asset returns the path of a control-plane program, such as etcd or kubectl.
func Asset(name string) (string, error) {
	for _, dir := range []string{
		os.Getenv("KUBEBUILDER_ASSETS"),
		RepoPath("bin/control-plane/conda/bin"), RepoPath("bin/control-plane/source/bin"),
	} {
		path, err := exec.LookPath(filepath.Join(dir, name))
		if dir != "" && err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s not found: run `make control-plane`, or set KUBEBUILDER_ASSETS", name)
}
