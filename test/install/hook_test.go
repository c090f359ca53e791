package install

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// TestHookWhenThingsGoWrong covers what the tests on a kubelet leave out.
func TestHookWhenThingsGoWrong(t *testing.T) {
	t.Parallel()
	e := harness.Bare(t, testcluster.Options{})
	dir, program := t.TempDir(), harness.Binary(t, "helm-hook")
	// hook expects success, or an error with the given text.
	hook := func(failure string, args ...string) {
		t.Helper()
		args = append([]string{
			"--kubeconfig", e.Kubeconfig, "--release=nrc", "--release-namespace=a", "--timeout=1m",
		}, args...)
		output, err := exec.Command(program, args...).CombinedOutput()
		if (err != nil) != (failure != "") || !strings.Contains(string(output), failure) {
			t.Fatalf("%v should give the error %q, but gave %v: %s", args, failure, err, output)
		}
	}
	rules := func(rules ...*harness.Rule) string {
		for _, rule := range rules {
			rule.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.Kind))
		}
		content, err := json.Marshal(rules)
		must(t, err)
		must(t, os.WriteFile(dir+"/rules.json", content, 0o600))
		return "--rules=" + dir + "/rules.json"
	}
	crd, err := kustomize(t, "config/crd").find(t, "CustomResourceDefinition", v1alpha1.CRDName).MarshalJSON()
	must(t, err)
	must(t, os.WriteFile(dir+"/crd.json", crd, 0o600))

	hook("", "--delete-rules")
	hook("", "--crd="+dir+"/crd.json", rules(harness.NewRule("old", "a")))

	invalid := harness.NewRule("new", "a")
	invalid.Spec.Taint.Key = "example.com/new"
	hook("taint.key must start with", rules(invalid))
	hook("does not belong to this release", "--release-namespace=b", rules(harness.NewRule("old", "b")))
	hook("", "--release-namespace=b", "--delete-rules")
	old := e.Rule("old") // None of the three has deleted it.

	e.Update(old, func() { old.Finalizers = []string{v1alpha1.Finalizer} })
	hook("timed out: the controller has not removed the taints of the rules [old] yet", "--delete-rules", "--timeout=3s")
}
