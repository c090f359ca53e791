package recipes

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

func TestTheRepairOfAKarpenterPoolGatesAsThePlainRecipeDoes(t *testing.T) {
	want, got := readRule(t, "karpenter"), readRule(t, "repair-karpenter")
	want.Spec.Deadline = &v1alpha1.Deadline{After: want.Spec.Deadline.After}
	got.Spec.Repair = nil
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestKuredRunsOnANodeThatIsHeld(t *testing.T) {
	tolerations := read[[]corev1.Toleration](t, setting{"repair-kured/values.yaml", "tolerations"})
	for _, recipe := range recipesWithARule(t) {
		rule := readRule(t, recipe)
		reboots := rule.Spec.Repair != nil && slices.Contains(rule.Spec.Repair.Steps, v1alpha1.RepairReboot)
		if reboots && !check.Tolerates(tolerations, harness.TaintOf(rule)) {
			t.Errorf("kured does not tolerate the taint of %s", recipe)
		}
	}
}

func TestTheNodeHealthChecksSelectTheNodesOfTheirRule(t *testing.T) {
	want := readRule(t, "repair-medik8s").Spec.NodeSelector
	for _, file := range []string{"repair-medik8s/nodehealthcheck.yaml", "replace-nodes/nodehealthcheck.yaml"} {
		got := read[map[string]v1alpha1.LabelValue](t, setting{file, "spec.selector.matchLabels"})
		if diff := cmp.Diff(want.MatchLabels, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", file, diff)
		}
	}
}
