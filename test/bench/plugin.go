package main

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// plugin times the reading commands while every node is held by every rule.
func (r *rig) plugin(t *table) {
	kubectl, err := testcluster.Asset("kubectl")
	r.check(err)
	plugin := filepath.Join(r.bin, "kubectl-readiness")
	reference := r.command(kubectl, "get", "nodes", "-o", "name",
		"--cache-dir", filepath.Join(r.cluster.Dir, "kubectl"))
	for _, command := range []string{"status", "nodes"} {
		t.ratio("`kubectl readiness "+command+"`, against `kubectl get nodes -o name`",
			r.command(plugin, command), reference, 1.5)
	}
	lists := func() float64 {
		q := r.requests()
		return q.count(map[string]string{"resource": "nodes"}, "LIST") +
			q.count(map[string]string{"resource": "pods"}, "LIST")
	}
	before := lists()
	took := r.command(plugin, "explain", "node", nodeName(0))
	t.add("`kubectl readiness explain node`: lists of nodes or pods", short(took), "", lists()-before, 0, "")
}

// command returns the median of three runs.
func (r *rig) command(path string, args ...string) time.Duration {
	samples := make([]time.Duration, 3)
	for i := range samples {
		var stderr bytes.Buffer
		command := exec.CommandContext(r.ctx, path, append(args, "--kubeconfig", r.cluster.Kubeconfig)...)
		command.Stderr = &stderr
		start := time.Now()
		if err := command.Run(); err != nil {
			r.fail(fmt.Errorf("%s: %w: %s", command, err, &stderr))
		}
		samples[i] = time.Since(start)
	}
	return median(samples)
}
