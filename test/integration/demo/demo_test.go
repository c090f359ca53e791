//go:build linux

package demo_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestMain(m *testing.M) { harness.Main(m) }

// run runs the demo in a process group of its own, calls each with every line, and
// checks that it ends well and leaves nothing behind.
func run(t *testing.T, each func(line string, demo *os.Process), args ...string) {
	t.Helper()
	e, scratch := &harness.Env{T: t}, t.TempDir()
	harness.Binary(t, "kubectl-readiness")
	bin := filepath.Dir(harness.Binary(t, "manager"))
	demo := exec.CommandContext(t.Context(), harness.Binary(t, "../hack/demo"), append(args, "-bin", bin)...)
	demo.Dir, demo.Env, demo.Stderr = testcluster.RepoPath(), append(os.Environ(), "TMPDIR="+scratch), t.Output()
	demo.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdout, err := demo.StdoutPipe()
	e.Must(err)
	e.Must(demo.Start())
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		each(lines.Text(), demo.Process)
	}
	e.Must(demo.Wait())
	if err := syscall.Kill(-demo.Process.Pid, 0); err == nil {
		t.Error("a process of the demo is still running")
	}
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v: %v", left, err)
	}
}

func TestTheDemoTellsItsStory(t *testing.T) {
	t.Parallel()
	want := []string{
		"readiness.k8s.io/network:NoSchedule", "pod web is Pending", "example.com/NetworkReady", "removed by",
		"pod web is scheduled on worker-1",
		"added by rule 'gpu'", "no pod of DaemonSet", "rule typo is Limited: The rule holds 5 nodes",
		"5 held  ! 45 failing but not tainted",
		"delete rule gpu", "no taints",
		"kubectl readiness results training", "train-7  tflops 503; 6 peers have 610",
		"event on train-7: Rule 'training' asks for this node to be rebooted",
		"event on train-3: Rule 'training' asks for this node to be rebooted",
		"train-3 has no taint", "event on train-7: Rule 'training' asks for this node to be replaced",
		"event on train-8: Taint", "Rebooted  2 nodes", "Replaced  1 node", "node-hours", "That is all",
	}
	run(t, func(line string, _ *os.Process) {
		if t.Log(line); len(want) > 0 && strings.Contains(line, want[0]) {
			want = want[1:]
		}
	})
	if len(want) > 0 {
		t.Errorf("the demo never said %q", want[0])
	}
}
