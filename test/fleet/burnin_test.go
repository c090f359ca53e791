//go:build e2e && linux

package fleet

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// burnIn is a pool that has the shipped GPU burn-in as a second gate.
type burnIn struct {
	*pool
	testRule *harness.Rule
	template *corev1.PodTemplate
}

// newBurnIn changes only the recipe's names and its dry run. The test may change more before it calls start.
func newBurnIn(t *testing.T, name string) *burnIn {
	b := &burnIn{pool: newPool(t, name), testRule: &harness.Rule{}, template: &corev1.PodTemplate{}}
	b.needsTest = true
	b.readRecipe("gpu-burn-in/template.yaml", b.template)
	b.template.Name = name
	metav1.SetMetaDataLabel(&b.template.Template.ObjectMeta, poolLabel, name)

	b.readRecipe("gpu-burn-in/rule.yaml", b.testRule)
	spec := &b.testRule.Spec
	b.testRule.Name, spec.DryRun, spec.NodeSelector = name+"-test", false, b.rule.Spec.NodeSelector
	for _, check := range spec.Checks {
		if check.Test != nil {
			check.Test.PodTemplate = name
		}
	}

	b.tolerate(b.testRule)
	path := []string{"spec", "template", "spec", "startupTaints"}
	taints, _, err := unstructured.NestedSlice(b.nodePool.Object, path...)
	b.Must(err)
	taints = append(taints, map[string]any{"key": spec.Taint.Key, "effect": string(spec.Taint.Effect)})
	b.Must(unstructured.SetNestedSlice(b.nodePool.Object, taints, path...))
	return b
}

func (b *burnIn) start() *burnIn {
	b.T.Helper()
	nvidia := &nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: "nvidia"}, Handler: "nvidia"}
	b.Must(client.IgnoreAlreadyExists(b.Client.Create(b.T.Context(), nvidia)))
	b.Create(b.template)
	b.enforce(b.testRule)
	b.pool.start()
	return b
}

func runningTest(pod *corev1.Pod) bool {
	return ownedBy(pod, testPod) && pod.Status.Phase == corev1.PodRunning
}

func TestTheGPUBurnInBuysNoExtraNode(t *testing.T) {
	t.Parallel()
	b := newBurnIn(t, "burn-in").start()
	b.deploy("app", 60, 1)
	b.await("8 tests run", func(a *audit) bool { return a.count(runningTest) >= 8 })
	b.stays("the pods wait for those nodes", func(a *audit) bool { return len(a.bought) == 8 && a.bindings == 0 })

	b.endTests(nowhere)
	b.awaitRunning(60)
	b.await("no test pod is left", func(a *audit) bool {
		return a.count(func(pod *corev1.Pod) bool { return ownedBy(pod, testPod) }) == 0
	})
	b.expectBought(8)
}

// Were this pod started, 8 pods that need one node would buy as many as the pool may have.
func TestATestThatRequestsTheGPUsIsNotStarted(t *testing.T) {
	t.Parallel()
	b := newBurnIn(t, "greedy")
	b.template.Template.Spec.Containers[0].Resources.Limits = corev1.ResourceList{gpu: resource.MustParse("8")}
	b.start().patchNodePool(`{spec: {limits: {nvidia.com/gpu: 32}}}`)
	b.deploy("app", 8, 1)
	b.AwaitCondition(b.testRule.Name, v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonTestPodRefused)
	b.stays("one node waits", func(a *audit) bool { return len(a.bought) == 1 && a.count(runningTest) == 0 })

	b.Update(b.template, func() { b.template.Template.Spec.Containers[0].Resources.Limits = nil })
	b.endTests(nowhere)
	b.awaitRunning(8)
	b.expectBought(1)
}

func TestANodeThatFailsItsTestIsReplacedAndGetsNoPod(t *testing.T) {
	t.Parallel()
	b := newBurnIn(t, "bad-gpu")
	// The deadline stays as it is: a test that has failed for good does not wait for it.
	b.testRule.Spec.Deadline.Action = v1alpha1.DeadlineActionReplace
	b.start().deploy("app", 24, 1)
	bad := b.await("3 tests run", func(a *audit) bool { return a.count(runningTest) == 3 }).names()[0]

	b.endTests(onNode(bad))
	b.await("the bad node is gone, and all pods run", func(a *audit) bool {
		return a.nodes[bad] == nil && a.running() == 24
	})
	b.expect("it alone was replaced, and no pod had to move", func(a *audit) bool {
		return len(a.replaced) == 1 && a.replaced.Has(bad) && !a.tested.Has(bad) && a.bindings == 24
	})
	b.expectBought(4)
}
