package install

import (
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// With no kubelet here, a command that ran a Job would time out: these run none.
func TestHelmReleaseWithoutRules(t *testing.T) {
	t.Parallel()
	e := harness.Bare(t, testcluster.Options{})
	succeeds := func(args ...string) {
		t.Helper()
		if output, ok := helm(t, e.Kubeconfig, append(args, "--timeout=1m")...); !ok {
			t.Fatalf("helm %v: %s", args, output)
		}
	}
	fails := func(want []string, args ...string) {
		t.Helper()
		output, ok := helm(t, e.Kubeconfig, args...)
		for _, text := range want {
			if ok || !strings.Contains(output, text) {
				t.Fatalf("helm %v should fail with %q, but gave: %s", args, text, output)
			}
		}
	}
	const rules = `--set-json=nodeReadinessRules=[{"name": "a", "nodeSelector": {"matchLabels": {"pool": "a"}}, ` +
		`"enforcementMode": "continuous",` +
		`"taint": {"key": "readiness.k8s.io/a", "effect": "NoSchedule"}, ` +
		`"conditions": [{"type": "A", "requiredStatus": "True"}]}]`
	succeeds("install", "nrc", chart, "--dry-run", rules)
	succeeds("install", "nrc", chart)

	crd := &apiextensionsv1.CustomResourceDefinition{}
	crd.Name = v1alpha1.CRDName
	const refusal = "): node-readiness-controller is already installed in this cluster."
	fails([]string{refusal, "managed-by=node-readiness-controller."}, "install", "second", chart)
	e.Update(crd, func() { crd.Labels["app.kubernetes.io/managed-by"] = "a-provider" })
	fails([]string{refusal, "managed-by=a-provider."}, "upgrade", "--install", "second", chart)
	succeeds("install", "second", chart, "--dry-run", rules)
	succeeds("template", "second", chart)
	succeeds("upgrade", "nrc", chart, "--dry-run", rules)
	// The API server accepts what the values give. cert-manager's kinds are not served here.
	succeeds("upgrade", "nrc", chart, everyValue,
		"--set=certManager.enabled=false,nameOverride=", "--set-json=nodeReadinessRules=[]")
	succeeds("uninstall", "nrc")

	e.Update(crd, func() { crd.Labels = nil })
	fails([]string{refusal, "managed-by=(not set)."}, "install", "nrc", chart)
	succeeds("install", "nrc", chart, "--set=crds.preInstallCheck=false")
	succeeds("uninstall", "nrc")
	uid := crd.UID
	e.Must(e.Client.Get(t.Context(), client.ObjectKeyFromObject(crd), crd))
	if crd.UID != uid || crd.DeletionTimestamp != nil {
		t.Errorf("the CRD has been replaced or deleted: %+v", crd.ObjectMeta)
	}
}
