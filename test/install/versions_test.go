package install

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// TestThisKubernetes holds what can differ between versions. `make test-oldest` runs it on the oldest.
func TestThisKubernetes(t *testing.T) {
	t.Parallel()
	e := harness.New(t, testcluster.Options{})
	t.Run("takes every manifest", func(t *testing.T) { takesEveryManifest(t, e.For(t)) })
	t.Run("takes only a positive allocatable.min", func(t *testing.T) { takesPositiveMin(t, e.For(t)) })
	t.Run("a check that needs a newer one says so", func(t *testing.T) { reportsMissingAPI(t, e.For(t)) })
}

// onOldest says that the cluster is Kubernetes 1.30.
func onOldest(e *harness.Env) bool {
	version, err := e.Clientset.Discovery().ServerVersion()
	return err == nil && version.Minor == "30"
}

func takesEveryManifest(t *testing.T, e *harness.Env) {
	e.Must(e.ApplyFiles(t.Context(), testcluster.RepoPath("test/e2e/testdata/cluster.yaml")))
	for _, dir := range []string{
		"crd", "default", "overlays/full", "overlays/minikube", "reporter", "components/node-tests", "components/replace",
	} {
		for _, object := range kustomize(t, "config/"+dir) {
			manifest, err := object.MarshalJSON()
			e.Must(err)
			if object.GetKind() == "ValidatingWebhookConfiguration" { // No pod would answer.
				e.Must(e.Client.Create(t.Context(), object, client.DryRunAll, client.FieldValidation("Strict")))
				continue
			}
			e.Eventually(dir+" is applied", func() error { return e.Apply(t.Context(), manifest) })
		}
	}
	e.Must(e.ApplyFiles(t.Context(), testcluster.RepoPath("examples/static-pod/node-readiness-controller.yaml")))
}

func takesPositiveMin(t *testing.T, e *harness.Env) {
	for valid, amounts := range map[bool]string{
		true:  `1 8 "8" "08" "0.5" "0.05" "1.0" "500m" "16Gi" "1e3"`,
		false: `0 -1 "0" "0.0" "0Gi" "0e5" "-1" "+1" ".5" "1." "1e-3" "1e100" "8GB" "eight" ""`,
	} {
		for amount := range strings.FieldsSeq(amounts) {
			rule := decode(t, fmt.Sprintf(`
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata: {name: gpus}
spec:
  nodeSelector: {matchLabels: {pool: a}}
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/gpus, effect: NoSchedule}
  checks: [{name: gpus, allocatable: {resource: nvidia.com/gpu, min: %s}}]`, amount))[0]
			err := e.Client.Create(t.Context(), rule, client.DryRunAll)
			namesField := strings.Contains(fmt.Sprint(err), "spec.checks[0].allocatable.min")
			if (err == nil) != valid || namesField == valid {
				t.Errorf("min: %s gave %v", amount, err)
			}
		}
	}
}

func reportsMissingAPI(t *testing.T, e *harness.Env) {
	_, err := e.Client.RESTMapper().RESTMapping(schema.GroupKind{Group: "resource.k8s.io", Kind: "ResourceSlice"}, "v1")
	if !meta.IsNoMatchError(err) {
		e.Must(err)
		t.Skip("this Kubernetes serves every API that checks read")
	}
	e.RunManager()
	rule := harness.NewRule("devices", "a")
	rule.Spec.Checks = []v1alpha1.Check{
		{Name: "gpus", ResourceSlice: &v1alpha1.ResourceSliceCheck{Driver: "gpu.example.com"}},
	}
	e.Create(rule)
	ready := e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonAPINotServed)
	for _, want := range []string{"resourceslices in resource.k8s.io/v1", "Kubernetes 1.34 or later"} {
		if !strings.Contains(ready.Message, want) {
			t.Errorf("the message %q lacks %q", ready.Message, want)
		}
	}
}
