// Package recipes tests the files in examples/recipes. The tests that bring up each stack on new nodes need
// kube-controller-manager, so they have the e2e tag, and `make e2e-fleet` runs them.
package recipes

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestEveryRuleIsAcceptedAndStartsAsADryRun(t *testing.T) {
	e := harness.Shared(t)
	var rules []*harness.Rule
	for _, recipe := range recipesWithARule(t) {
		rules = append(rules, readRule(t, recipe))
	}
	for _, recipe := range recipesWithAPair(t) {
		pair := readPair(t, recipe)
		rules = append(rules, pair.status, pair.startup)
	}
	for _, rule := range rules {
		if err := e.Client.Create(t.Context(), rule, client.DryRunAll); err != nil || !rule.Spec.DryRun {
			t.Errorf("%s has dryRun: %t, and creating it gave %v", rule.Name, rule.Spec.DryRun, err)
		}
	}
}

func TestNodesRegisterWithTheTaintOfTheirRule(t *testing.T) {
	taintOf := func(recipe string) corev1.Taint { return harness.TaintOf(readRule(t, recipe)) }
	startup := harness.TaintOf(readPair(t, "cilium").startup)
	for taints, want := range map[setting][]corev1.Taint{
		{"karpenter/nodepool.yaml", "spec.template.spec.startupTaints"}: {taintOf("karpenter")},
		{"cluster-autoscaler/kubelet.yaml", "registerWithTaints"}:       {taintOf("ebs-csi"), startup},
		{"kubeadm/join.yaml", "nodeRegistration.taints"}:                {taintOf("cilium")},
	} {
		if got := read[[]corev1.Taint](t, taints); !slices.Equal(got, want) {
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
		isBootstrap := spec.EnforcementMode == v1alpha1.EnforcementModeBootstrapOnly
		if isBootstrap && spec.Deadline.After.Duration >= autoscalerWaits {
			t.Errorf("%s has a deadline of %s", recipe, spec.Deadline.After.Duration)
		}
	}
}

func TestAPairForClusterAutoscalerAsksWhatItsRecipeDoes(t *testing.T) {
	for _, recipe := range recipesWithAPair(t) {
		status := readRule(t, recipe).Spec
		status.Taint.Key = "status-taint.cluster-autoscaler.kubernetes.io/" + recipe
		// It has no rearmOnReboot, because a start-up taint on an old node makes that count as unready.
		startup := v1alpha1.NodeReadinessRuleSpec{
			DryRun: true, NodeSelector: status.NodeSelector, Conditions: status.Conditions, Checks: status.Checks,
			EnforcementMode: v1alpha1.EnforcementModeBootstrapOnly, Taint: status.Taint,
		}
		startup.Taint.Key = "startup-taint.cluster-autoscaler.kubernetes.io/" + recipe

		pair := readPair(t, recipe)
		if diff := cmp.Diff(status, pair.status.Spec) + cmp.Diff(startup, pair.startup.Spec); diff != "" {
			t.Errorf("%s (-want +got):\n%s", recipe, diff)
		}
	}
}

func TestTheMachineHealthCheckLeavesSlowMachinesAlone(t *testing.T) {
	timeout := setting{"replace-nodes/machinehealthcheck.yaml", "spec.checks.nodeStartupTimeoutSeconds"}
	if seconds := read[int32](t, timeout); seconds != 0 {
		t.Errorf("it deletes a machine that takes %d seconds to join", seconds)
	}
}

// The operator acts only while minHealthy nodes are healthy, and the only node of a pool may be the stuck one.
func TestTheNodeHealthCheckActsInAPoolOfOne(t *testing.T) {
	const file = "replace-nodes/nodehealthcheck.yaml"
	minHealthy := read[intstr.IntOrString](t, setting{file, "spec.minHealthy"})
	if needed, err := intstr.GetScaledValueFromIntOrPercent(&minHealthy, 1, true); needed != 0 || err != nil {
		t.Errorf("it needs %d healthy nodes, with the error %v", needed, err)
	}
	if _, isSet := read[map[string]any](t, setting{file, "spec"})["maxUnhealthy"]; isSet {
		t.Error("the operator refuses maxUnhealthy with a template that deletes machines")
	}
}

func TestTheBurnInsApplyLoadWithACurrentDCGM(t *testing.T) {
	for _, recipe := range []string{"gpu-burn-in", "gpu-pool"} {
		container := readFile[corev1.PodTemplate](t, recipe+"/template.yaml").Template.Spec.Containers[0]
		_, tag, _ := strings.Cut(container.Image, ":")
		if dcgm, err := version.ParseGeneric(tag); err != nil || dcgm.Major() < 4 {
			t.Errorf("the image %s fails with a CUDA 13 driver, or has no version: %v", container.Image, err)
		}
		// Levels 1 and 2 leave out the test that loads the GPUs.
		loads := regexp.MustCompile(`dcgmi diag --run (3|4|diagnostic)\b`)
		if command := strings.Join(container.Command, " "); !loads.MatchString(command) {
			t.Errorf("%q applies no load", command)
		}
	}
}

// With fewer, a job could get a GPU that is still under test. With more, the test could not be scheduled.
func TestTheRetestOfAGPUPoolRequestsAllGPUs(t *testing.T) {
	gpus := readRule(t, "gpu-pool").Spec.Checks[0].Allocatable
	limits := readFile[corev1.PodTemplate](t, "gpu-pool/template.yaml").Template.Spec.Containers[0].Resources.Limits
	if got := limits["nvidia.com/gpu"]; gpus.Resource != "nvidia.com/gpu" || got.String() != gpus.Min.String() {
		t.Errorf("the rule wants %+v, and its test requests %v", gpus, limits)
	}
}

func TestEachTemplateWritesTheNumbersThatItsRuleJudges(t *testing.T) {
	for _, recipe := range []string{"gpu-throughput", "nccl-all-reduce", "network-throughput"} {
		template, checks := readFile[corev1.PodTemplate](t, recipe+"/template.yaml"), readRule(t, recipe).Spec.Checks
		command, test := strings.Join(template.Template.Spec.Containers[0].Command, " "), checks[len(checks)-1].Test
		if test.PodTemplate != template.Name || len(test.Measurements) == 0 ||
			!strings.Contains(command, corev1.TerminationMessagePathDefault) {
			t.Errorf("%s has the test %+v, and the template %s runs %s", recipe, test, template.Name, command)
		}
		for _, measurement := range test.Measurements {
			if !strings.Contains(command, `"`+measurement.Name+"=") {
				t.Errorf("%s writes no %s", recipe, measurement.Name)
			}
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
