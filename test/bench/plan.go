package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// runPlan times how `plan -f` reads large files.
func runPlan(ctx context.Context, o options, t *table) error {
	documents := o.scaled(4000)
	o.nodes, o.rules = 10, 1
	return withRig(ctx, o, func(r *rig) {
		kubectl, err := testcluster.Asset("kubectl")
		r.check(err)
		plugin, file := filepath.Join(r.bin, "kubectl-readiness"), r.manifest("many", documents)
		took := r.command(plugin, "plan", "-f", file)
		t.ratio(fmt.Sprintf("`plan -f` on %d documents, against `kubectl label --local`", documents),
			took, r.command(kubectl, "label", "--local", "-f", file, "a=b", "-o", "name"), 2)
		t.ratio("The same on four times as many, against that",
			r.command(plugin, "plan", "-f", r.manifest("more", 4*documents)), took, 5)

		aliases := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: long}\ndata:\n  long: &long " + filler(190_000) + "\n"
		for i := range 3000 {
			aliases += fmt.Sprintf("  k%d: *long\n", i)
		}
		command := exec.CommandContext(r.ctx, plugin, "plan", "-f", r.save("long", aliases), "--kubeconfig", r.cluster.Kubeconfig)
		var output []byte
		took = r.timed("refusal", func() { output, err = command.CombinedOutput() })
		if err == nil || !strings.Contains(string(output), "alias") {
			r.fail(errors.New("the aliases were not refused as such: " + string(output)))
		}
		t.add("`plan -f` refuses a file that aliases one long string 3,000 times", "", "", took.Seconds(), 1, " s")
	})
}

// manifest saves one rule among ConfigMaps, as a rendered chart has it.
func (r *rig) manifest(name string, documents int) string {
	rule := newRule(0)
	rule.APIVersion, rule.Kind = v1alpha1.GroupVersion.String(), v1alpha1.Kind
	var text strings.Builder
	for i := range documents - 1 {
		fmt.Fprintf(&text, "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: c%d\ndata:\n  key: %s\n---\n", i, filler(200))
	}
	text.Write(mustJSON(rule))
	return r.save(name, text.String())
}

func (r *rig) save(name, content string) string {
	path := filepath.Join(r.cluster.Dir, name+".yaml")
	r.check(os.WriteFile(path, []byte(content), 0o600))
	return path
}
