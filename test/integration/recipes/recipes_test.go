// Package recipes tests the files in examples/recipes. The tests that bring up each stack on new nodes need
// kube-controller-manager, so they have the e2e tag, and `make e2e-fleet` runs them.
package recipes

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestEveryRuleIsAcceptedAndStartsAsADryRun(t *testing.T) {
	e := harness.Shared(t)
	for _, recipe := range recipesWithARule(t) {
		rule := readRule(t, recipe)
		if err := e.Client.Create(t.Context(), rule, client.DryRunAll); err != nil || !rule.Spec.DryRun {
			t.Errorf("%s has dryRun: %t, and creating it gave %v", recipe, rule.Spec.DryRun, err)
		}
	}
}

func TestNodesRegisterWithTheTaintOfTheirRule(t *testing.T) {
	for recipe, taints := range map[string]setting{
		"karpenter": {"karpenter/nodepool.yaml", "spec.template.spec.startupTaints"},
		"ebs-csi":   {"cluster-autoscaler/kubelet.yaml", "registerWithTaints"},
		"cilium":    {"kubeadm/join.yaml", "nodeRegistration.taints"},
	} {
		got, want := read[[]corev1.Taint](t, taints), []corev1.Taint{harness.TaintOf(readRule(t, recipe))}
		if !slices.Equal(got, want) {
			t.Errorf("%s has the taints %v, want %v", taints.file, got, want)
		}
	}
}

func TestClusterAutoscalersStartupTaintIsOfABootstrapOnlyRule(t *testing.T) {
	flag := read[string](t, setting{"cluster-autoscaler/values.yaml", "extraArgs.startup-taint"})
	spec := readRule(t, "ebs-csi").Spec
	if flag != spec.Taint.Key || spec.EnforcementMode != v1alpha1.EnforcementModeBootstrapOnly {
		t.Errorf("--startup-taint is %s, and the rule is %s with the taint %s", flag, spec.EnforcementMode, spec.Taint.Key)
	}
}

func TestBootstrapsGoOverdueBeforeClusterAutoscalerGivesUp(t *testing.T) {
	const autoscalerWaits = 15 * time.Minute
	for _, recipe := range recipesWithARule(t) {
		spec := readRule(t, recipe).Spec
		// The burn-in cannot fit. Its file says so, and gives settings that do.
		mustFit := spec.EnforcementMode == v1alpha1.EnforcementModeBootstrapOnly && recipe != "gpu-burn-in"
		if mustFit && spec.Deadline.After.Duration >= autoscalerWaits {
			t.Errorf("%s has a deadline of %s", recipe, spec.Deadline.After.Duration)
		}
	}
}

func TestTheEBSRuleLeavesFargateAlone(t *testing.T) {
	selector, err := readRule(t, "ebs-csi").Spec.NodeSelector.Parse()
	fargate := labels.Set{corev1.LabelOSStable: "linux", "eks.amazonaws.com/compute-type": "fargate"}
	if err != nil || selector.Matches(fargate) {
		t.Errorf("the selector is %v, with the error %v", selector, err)
	}
}
