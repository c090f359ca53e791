//go:build linux

package demo_test

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// step matches a block of commands, and the block of output that may follow it.
var step = regexp.MustCompile("(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?")

func TestTheTutorialWorksInThePlayground(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(testcluster.RepoPath("docs", "tutorial.md"))
	parts := strings.Split(string(page), "\n## Part ")[1:]
	if err != nil || len(parts) == 0 {
		t.Fatalf("the tutorial has %d parts: %v", len(parts), err)
	}
	var export string
	run(t, func(line string, playground *os.Process) {
		if strings.Contains(line, "export KUBECONFIG=") {
			export = line
		}
		if !strings.HasPrefix(line, "Ctrl-C") {
			return
		}
		// No part needs another, so each has a user of its own.
		var users sync.WaitGroup
		for _, part := range parts {
			user := terminal{dir: t.TempDir(), export: export}
			users.Go(func() { user.followPart(t, part) })
		}
		users.Wait()
		if err := playground.Signal(os.Interrupt); err != nil {
			t.Error(err)
		}
	}, "-playground")
	if export == "" {
		t.Error("the playground printed no kubeconfig")
	}
}

// terminal keeps shell functions from one step to the next.
type terminal struct{ dir, export string }

func (u *terminal) followPart(t *testing.T, part string) {
	steps := step.FindAllStringSubmatch(part, -1)
	if len(steps) == 0 {
		t.Errorf("part %.20q has no step", part)
	}
	for _, s := range steps {
		u.follow(t, s[1], s[2])
	}
}

// follow runs one step. One that shows its output only reads, and is repeated until that output comes.
func (u *terminal) follow(t *testing.T, commands, shown string) {
	if t.Failed() || u.export == "" {
		return // Without the export line, kubectl would use the developer's own cluster.
	}
	script := u.export + "\ntouch functions; . ./functions\n" + commands + "\ndeclare -f >functions"
	var output []byte
	attempt := func(ctx context.Context) (bool, error) {
		shell := exec.CommandContext(ctx, "bash", "-ec", script)
		shell.Dir, shell.Env = u.dir, append(os.Environ(), "HOME="+u.dir, "COLUMNS=100")
		latest, err := shell.CombinedOutput()
		if ctx.Err() == nil {
			output = latest
		}
		if shown == "" {
			return true, err
		}
		return err == nil && pattern(shown).Match(output), nil
	}
	if err := wait.PollUntilContextTimeout(t.Context(), 500*time.Millisecond, time.Minute, true, attempt); err != nil {
		t.Errorf("%s%v\ngot:\n%s\nthe tutorial shows:\n%s", commands, err, output, shown)
	}
}

// pattern matches output that has these words in a row, however it is wrapped. An ellipsis stands for anything.
func pattern(shown string) *regexp.Regexp {
	words := strings.Join(strings.Fields(regexp.QuoteMeta(shown)), `\s+`)
	return regexp.MustCompile("(?s)" + strings.ReplaceAll(words, "…", ".*"))
}
