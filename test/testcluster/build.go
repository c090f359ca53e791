package testcluster

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// Go's test cache knows the files that the test's own process looks at, and not those
// that a subprocess reads. So this file looks at them too. Otherwise a test of a broken
// manager or chart would print "ok (cached)".

// sourceList makes `go list` print a line for each folder and file of this module's packages.
const sourceList = `{{if and .Module .Module.Main}}{{$dir := .Dir}}{{$dir}}
{{range .GoFiles}}{{$dir}}/{{.}}
{{end}}{{range .EmbedFiles}}{{$dir}}/{{.}}
{{end}}{{end}}`

// Build compiles a command, named by its path from cmd/, into dir, and returns its path.
// The command has the race detector if the caller has.
func Build(dir, command string) (string, error) {
	path, source := filepath.Join(dir, filepath.Base(command)), "./cmd/"+command
	files, err := runGo("list", "-deps", "-f", sourceList, source)
	if err != nil {
		return "", fmt.Errorf("list the source of %s: %w", command, err)
	}
	for file := range strings.Lines(files) {
		track(strings.TrimSpace(file))
	}
	track(RepoPath("go.mod"))
	TrackManifests()
	_, err = runGo("build", "-race="+strconv.FormatBool(raceDetector), "-ldflags", "-s -w", "-o", path, source)
	if err != nil {
		return "", fmt.Errorf("build %s: %w", command, err)
	}
	return path, nil
}

// TrackManifests makes the running test's cached result depend on all files that helm,
// kubectl, the plugin or the demo may read for it. Start and Build call it.
func TrackManifests() {
	for _, dir := range []string{
		RepoPath("charts"), RepoPath("config"), RepoPath("deploy"), RepoPath("examples"), "testdata",
	} {
		// The walk reads each folder, and the cache notes the size and time of all that is in it.
		_ = filepath.WalkDir(dir, func(string, fs.DirEntry, error) error { return nil })
	}
}

func track(path string) { _, _ = os.Stat(path) }

func runGo(args ...string) (string, error) {
	var stderr strings.Builder
	command := exec.Command("go", args...)
	command.Dir, command.Stderr = RepoPath(), &stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%w\n%s", err, &stderr)
	}
	return string(output), nil
}
