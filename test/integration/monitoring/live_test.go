//go:build e2e

package monitoring

import (
	"fmt"
	"math"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestMain(m *testing.M) { harness.Main(m) }

func exactly(n float64) span { return span{n, n} }

// steps is n steps of a counter as a rate per minute, with room for extrapolation but not for doubling.
func steps(n float64) span { return span{n / 10 * 0.99, n / 10 * 1.5} }

var positive = span{1e-9, math.Inf(1)}

func TestTwoReplicasOnARealPrometheus(t *testing.T) {
	e := harness.New(t, testcluster.Options{})
	e.Must(e.ApplyFiles(t.Context(), testcluster.RepoPath("config/components/replace/role.yaml")))
	elect := []string{"--leader-elect", "--leader-election-namespace", testcluster.Namespace}
	first := e.RunManager(elect...)
	e.AwaitMetric("node_readiness_leader", nil, 1)
	second := e.RunManager(elect...)
	p := startPrometheus(e, first, second)

	createFleet(e)
	rules := createRules(e)
	p.awaitSeries("node_readiness_leader", 4)
	p.awaitSeries("node_readiness_rule_ready", 2*len(rules))
	for i := range 3 {
		e.Create(harness.NewNode(fmt.Sprint("new-", i), "new"))
		e.AwaitHeld(fmt.Sprint("new-", i), rules["boot"])
	}
	e.SetAgent("new-0", corev1.ConditionTrue)
	p.awaitSeries(`node_readiness_bootstrap_completed_total == 1`, 2)
	p.awaitAlerts() // Held nodes are normal.
	p.repairQuietly(rules)
	p.failPairQuietly(rules["fabric"])
	p.stayBusyQuietly()

	neglectFleet(e)
	makeTrouble(e, rules)
	makeBadNodes(e, rules)
	runTests(e)
	trouble := []string{
		"RuleNotReady broken", "NodesOverdue late", "MaxHeldReached capped", "NodeWritesFailing refused",
		"BypassLeftOn off", "RuleWritesFailing",
	}
	trouble = append(trouble, "NodesQuarantined flaps", "NodesOverdue swap", "ReplacementPaused swap", "UnclaimedTaint",
		"TestFailed burn", "RetestsStopped stale", "RepairExhausted spent", "RepairPaused shared")
	p.awaitAlerts(trouble...)
	want := troubledDashboard()
	p.awaitDashboard(want)

	// The old leader comes back as a standby, and looks for other installations as it starts.
	e.Create(&coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: v1alpha1.LeaseName},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: new("other"), RenewTime: new(metav1.NowMicro()),
			LeaseDurationSeconds: new(int32(3600))},
	})
	first.Stop()
	e.AwaitMetric("node_readiness_leader", nil, 1)
	third := e.RunManager(append(elect, "--metrics-bind-address", first.MetricsAddress)...)
	p.awaitAlerts(append(trouble, "DuplicateInstall")...)
	measure(e, "burnt-2", 610) // A new leader starts without numbers.
	want["Measurements/burnt, burn-in: tflops, 1st percentile"] = exactly(610)
	want["Other installations/"] = exactly(1)
	p.awaitDashboard(want)

	second.Kill()
	third.Kill()
	p.awaitAlerts("NoLeader", "RuleWritesFailing") // A rate outlasts its series.
}

func createRules(e *harness.Env) map[string]*harness.Rule {
	rules := map[string]*harness.Rule{}
	for name, pool := range map[string]string{"boot": "new", "also": "new", "late": "late", "capped": "capped",
		"refused": "refused", "off": "off", "broken": "none"} {
		rules[name] = harness.NewRule(name, pool)
	}
	rules["boot"].Spec.EnforcementMode = v1alpha1.EnforcementModeBootstrapOnly
	rules["late"].Spec.Deadline = &v1alpha1.Deadline{After: metav1.Duration{Duration: time.Second}}
	rules["capped"].Spec.MaxHeld = new(intstr.FromInt32(1))
	until := time.Now().Add(time.Hour).Format(time.RFC3339)
	rules["off"].Annotations = map[string]string{v1alpha1.BypassAnnotation: until}
	rules["flaps"], rules["swap"] = harness.NewRule("flaps", "flaps"), harness.NewRule("swap", "swap")
	rules["burn"] = harness.NewTestRule("burn")
	rules["burn"].Spec.Checks[0].Test.MaxConcurrent = new(int32(1))
	e.Must(e.AllowTests(e.T.Context()))
	for _, rule := range fleetRules() {
		rules[rule.Name] = rule
	}
	rules["flaps"].Spec.Quarantine = &v1alpha1.Quarantine{Failures: 1}
	rules["swap"].Spec.Deadline = &v1alpha1.Deadline{
		After: metav1.Duration{Duration: time.Second}, Action: v1alpha1.DeadlineActionReplace,
		MaxReplacements: new(int32(1)),
	}
	for _, rule := range rules {
		if len(rule.Spec.Checks) > 0 {
			e.Create(testcluster.NewPodTemplate(rule.Name))
		}
		e.Create(rule)
	}
	return rules
}

const refusal = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: refuse}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes], resourceNames: [refused]}
    - {apiGroups: [readiness.node.x-k8s.io], apiVersions: [v1alpha1], operations: [UPDATE],
       resources: [nodereadinessrules/status], resourceNames: [refused]}
  validations: [{expression: "false"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: refuse}
spec: {policyName: refuse, validationActions: [Deny]}
`

func makeTrouble(e *harness.Env, rules map[string]*harness.Rule) {
	refused := harness.NewNode("refused", "refused")
	refused.Status.Conditions = append(refused.Status.Conditions,
		testcluster.Condition(harness.AgentReady, corev1.ConditionTrue))
	e.Create(refused, harness.NewNode("late", "late"), harness.NewNode("off", "off"))
	e.Must(e.Apply(e.T.Context(), []byte(refusal)))
	e.Update(rules["broken"], func() {
		rules["broken"].Spec.Checks = []v1alpha1.Check{{Name: "agent",
			DaemonSet: &v1alpha1.DaemonSetCheck{Namespace: "default", Name: "missing"}}}
	})
	for i := range 3 {
		name := fmt.Sprint("capped-", i)
		e.Create(harness.NewNode(name, "capped"))
		e.AwaitHeld(name, rules["capped"])
		e.SetAgent(name, corev1.ConditionTrue)
		e.AwaitReleased(name, rules["capped"])
		e.SetAgent(name, corev1.ConditionFalse)
	}
	e.Eventually("the policy is in force", func() error {
		err := e.Client.Patch(e.T.Context(), refused, client.MergeFrom(refused), client.DryRunAll)
		return harness.Want(err != nil, "the node can be written")
	})
	e.SetAgent("refused", corev1.ConditionFalse)
}

func makeBadNodes(e *harness.Env, rules map[string]*harness.Rule) {
	retired := harness.TaintOf(harness.NewRule("retired", "retired"))
	e.Create(harness.NewNode("stranded", "retired", retired), harness.NewNode("swap", "swap"),
		harness.NewNode("flaps", "flaps"))
	e.AwaitHeld("flaps", rules["flaps"])
	e.SetAgent("flaps", corev1.ConditionTrue)
	e.AwaitReleased("flaps", rules["flaps"])
	e.SetAgent("flaps", corev1.ConditionFalse)
}

// runTests leaves one node failed, one being tested and two queued. This cluster has no scheduler.
func runTests(e *harness.Env) {
	e.Create(harness.NewNode("burn-0", "burn"))
	e.Must(e.EndPod(e.T.Context(), bindTest(e, "burn-0"), 1, ""))
	e.Create(harness.NewNode("burn-1", "burn"), harness.NewNode("burn-2", "burn"), harness.NewNode("burn-3", "burn"))
}

func troubledDashboard() map[string]span {
	return map[string]span{
		"Leaders/": exactly(1), "Rules/": exactly(17), "Rules not Ready/": exactly(2),
		"Other installations/": exactly(0),

		// Two rules hold the same two nodes.
		"Held nodes/boot": exactly(2), "Held nodes/also": exactly(2), "Held nodes/capped": exactly(1),
		"Held by what/boot: condition " + harness.AgentReady: exactly(2),
		"Released nodes/boot":                                exactly(1), "Overdue nodes/late": exactly(1),
		"Failing but not tainted/capped": exactly(2), "Bypassed nodes/off": exactly(1),

		"Test runs per minute/burn, burn-in: failed": steps(1), "Test duration/burn, burn-in: median": positive,
		"Test queue/burn, burn-in: queued": exactly(2), "Test queue/burn, burn-in: pods": exactly(1),

		"Nodes with a failed test/burn, burn-in":                         exactly(1),
		"Node-hours held per hour/burn: FailedTest burn-in":              positive,
		"Node-hours held per hour/boot: Condition " + harness.AgentReady: positive,
		"Quarantined nodes/flaps":                                        exactly(1), "Replacements left/swap": exactly(0),
		"Replacements requested per hour/swap":                                        steps(60),
		"Nodes with a taint that no rule manages/readiness.k8s.io/retired:NoSchedule": exactly(1),

		"Time to release a new node/boot: median":          positive,
		"Time to release a new node/boot: 95th percentile": positive,
		"Controller's reaction time/boot: remove_taint":    positive,
		"Taints written per minute/boot: add":              steps(3),
		"Taints written per minute/boot: remove":           steps(1),

		"Start-up time/boot: median": positive, "Start-up time/also: 90th percentile": positive,
		"Time to pass, median/also: " + harness.AgentReady:          positive,
		"Time to pass, 99th percentile/boot: " + harness.AgentReady: positive,

		"Nodes that need a person/burn: failed_test burn-in":   exactly(1),
		"Measurements/burnt, burn-in: tflops, 1st percentile":  exactly(480),
		"Measurements/burnt, burn-in: tflops, 99th percentile": exactly(610),
		"How fresh the tests are/busy, burn-in: overdue, busy": exactly(1),
		"How fresh the tests are/busy, burn-in: overdue, idle": exactly(0),
		"How fresh the tests are/stale, burn-in: never tested": exactly(1),

		"Nodes in repair/spent: exhausted": exactly(1), "Nodes in repair/shared: reboot_due": exactly(2),
		"Repair is paused/shared": exactly(1), "Repair is paused/spent": exactly(0),
		"Longest wait for a step/shared": positive, "Longest wait for a step/spent": exactly(0),
		"Reboots requested per hour/mend": steps(60),

		"Rule is Ready/boot": exactly(1), "Rule is Ready/broken": exactly(0),
		"Nodes that cannot be updated/refused":                  exactly(1),
		"Failed node updates per minute/refused: AddTaintError": positive,
		"Other errors per minute/failed rule writes":            positive,
		"Other errors per minute/dropped events":                exactly(0),
	}
}
