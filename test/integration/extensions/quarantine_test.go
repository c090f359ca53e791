package extensions_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func quarantineRule(name string, failures int32) *harness.Rule {
	rule := harness.NewRule(name, name)
	rule.Spec.Quarantine = &v1alpha1.Quarantine{Failures: failures, Within: *span(time.Hour)}
	return rule
}

// serve creates healthy nodes in the rule's pool, and then the rule. It returns once the controller has seen them pass.
func serve(e *harness.Env, rule *harness.Rule, size int) []string {
	e.T.Helper()
	names := e.CreatePool(rule.Name, size)
	for _, name := range names {
		e.SetAgent(name, yes)
	}
	e.Create(rule)
	awaitPassing(e, rule, size)
	return names
}

func awaitPassing(e *harness.Env, rule *harness.Rule, want int) {
	e.T.Helper()
	e.AwaitStatus(rule.Name, "its passing nodes", func(s status) bool {
		passing := 0
		for _, node := range s.NodeEvaluations {
			if len(node.Unmet) == 0 {
				passing++
			}
		}
		return passing == want
	})
}

func annotate(e *harness.Env, name, key, value string) {
	e.T.Helper()
	node := e.Node(name)
	e.Update(node, func() { metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value) })
}

// recheckNode returns once the controller has acted.
func recheckNode(e *harness.Env, name, rules string) {
	e.T.Helper()
	annotate(e, name, v1alpha1.RecheckAnnotation, rules)
	e.Eventually("the recheck of "+name+" is removed", func() error {
		value, pending := e.Node(name).Annotations[v1alpha1.RecheckAnnotation]
		return harness.Want(!pending, "it is %q", value)
	})
}

// awaitOnlyQuarantine waits until the controller has seen a node pass, and holds it all the same.
func awaitOnlyQuarantine(e *harness.Env, rule *harness.Rule, node string) {
	e.T.Helper()
	e.AwaitStatus(rule.Name, "that only a quarantine holds "+node, func(s status) bool {
		for _, n := range s.NodeEvaluations {
			if n.NodeName == node && len(n.Unmet) == 1 && n.Unmet[0].Kind == v1alpha1.RequirementQuarantine {
				return s.Nodes.Quarantined == 1
			}
		}
		return false
	})
	e.Must(e.IsTainted(node, rule, true)())
}

func TestAFlappingNodeIsQuarantinedUntilARecheck(t *testing.T) {
	e := shared(t)
	rule := quarantineRule("flaps", 3)
	rule.Spec.HoldAfter = span(time.Hour)
	node := serve(e, rule, 1)[0]
	for range 3 { // As fast as the API server takes them, so the queue merges some.
		e.SetAgent(node, no)
		e.SetAgent(node, yes)
	}
	awaitOnlyQuarantine(e, rule, node)
	awaitGauge(e, rule, "quarantined_nodes", 1)
	awaitWords(e, node, v1alpha1.ReasonNodeQuarantined,
		"failed 3 times within 1h, last with condition "+harness.AgentReady)

	recheckNode(e, node, "no-such-rule")
	awaitWords(e, node, v1alpha1.ReasonInvalidRecheck, "'no-such-rule' is ignored: no rule has that name")
	e.Must(e.IsTainted(node, rule, true)())

	recheckNode(e, node, "other,flaps")
	e.Must(e.IsTainted(node, rule, false)()) // The same patch lifts the taint.
	e.AwaitEvent(node, v1alpha1.ReasonRechecked)
	awaitGauge(e, rule, "quarantined_nodes", 0)
	events := e.Events(node, v1alpha1.ReasonNodeQuarantined)
	e.Must(harness.Want(len(events) == 1 && events[0].Count <= 1 && events[0].Type == corev1.EventTypeWarning,
		"want one warning, got %v", events))
}

func TestFailuresAndQuarantinesOutlastRestartsAndTheirRule(t *testing.T) {
	e := own(t)
	e.RunManager()
	rule := quarantineRule("lasting", 2)
	node := serve(e, rule, 1)[0]
	restart := func(meanwhile corev1.ConditionStatus) {
		e.Manager.Kill()
		e.SetAgent(node, meanwhile)
		e.RunManager()
	}
	e.SetAgent(node, no)
	e.AwaitHeld(node, rule)
	restart(no) // The same failure goes on.
	awaitGauge(e, rule, "rule_nodes", 1)
	e.SetAgent(node, yes)
	e.AwaitReleased(node, rule)

	restart(no) // The second one begins unseen.
	e.AwaitHeld(node, rule)
	restart(yes)
	awaitOnlyQuarantine(e, rule, node)

	e.Relabel(node, "elsewhere")
	e.AwaitReleased(node, rule)
	e.Relabel(node, rule.Name)
	e.AwaitHeld(node, rule)

	successor := harness.NewRule("successor", rule.Name)
	successor.Spec.Taint = rule.Spec.Taint
	e.Create(successor)
	e.DeleteAndWait(rule)
	awaitOnlyQuarantine(e, successor, node)
	recheckNode(e, node, v1alpha1.RecheckAll)
	e.Must(e.IsTainted(node, rule, false)())
}

func TestMaxHeldAndTheBypassApplyToAQuarantine(t *testing.T) {
	e := shared(t)
	rule := quarantineRule("paced", 1)
	rule.Spec.MaxHeld = new(intstr.FromInt32(1))
	nodes := serve(e, rule, 2)
	for i, node := range nodes {
		e.SetAgent(node, no)
		e.SetAgent(node, yes)
		awaitGauge(e, rule, "quarantined_nodes", float64(i+1))
		e.AwaitTainted(rule.Name, rule, nodes[0])
	}
	e.AwaitCondition(rule.Name, v1alpha1.ConditionLimited, metav1.ConditionTrue, v1alpha1.ReasonMaxHeldReached)
	annotate(e, nodes[0], v1alpha1.BypassAnnotation, time.Now().Add(time.Hour).Format(time.RFC3339))
	e.AwaitTainted(rule.Name, rule, nodes[1])
}

func TestARollOutIsNoFailureButACrashIs(t *testing.T) {
	e := shared(t)
	const name = "rolled"
	agent := testcluster.NewDaemonSet("default", name, anyTaint)
	e.Create(agent)
	rule := quarantineRule(name, 1)
	rule.Spec.Conditions, rule.Spec.Checks = nil, []check{daemonSetCheck(name)}
	node := e.CreatePool(name, 1)[0]
	old := runPod(e, testcluster.NewDaemonPod(agent, node), yes)
	e.Create(rule)
	awaitPassing(e, rule, 1)

	e.Must(e.Client.Delete(t.Context(), old))
	awaitUnmet(e, rule, node, "terminating", true)
	e.Must(e.Client.Delete(t.Context(), old, client.GracePeriodSeconds(0)))
	next := runPod(e, testcluster.NewDaemonPod(agent, node), no)
	awaitUnmet(e, rule, node, "not Ready", true)
	e.Must(e.SetPodReady(t.Context(), next.Namespace, next.Name, yes))
	e.AwaitReleased(node, rule)

	e.Must(e.SetPodReady(t.Context(), next.Namespace, next.Name, no))
	e.AwaitHeld(node, rule)
	e.Must(e.SetPodReady(t.Context(), next.Namespace, next.Name, yes))
	awaitOnlyQuarantine(e, rule, node)
}

// The manager would wait 10 minutes for new DaemonSets, so this test decides by itself, an hour ahead.
func TestOneDaemonSetsRollOutDoesNotExcuseTheCrashOfAnother(t *testing.T) {
	e := shared(t)
	rule := quarantineRule("several", 1)
	rule.UID, rule.Generation = "several", 1
	rule.Spec.Conditions, rule.Spec.Checks = nil, []check{daemonSetsCheck(rule.Name)}
	node := e.CreatePool(rule.Name, 1)[0]
	rolling := critical(rule.Name, "default", "several-rolling", anyTaint)
	crashing := critical(rule.Name, "default", "several-crashing", anyTaint)
	e.Create(rolling, crashing)
	old := runPod(e, testcluster.NewDaemonPod(rolling, node), yes)
	steady := runPod(e, testcluster.NewDaemonPod(crashing, node), yes)

	rules, memory := []*gate.Rule{gate.Compile(rule)}, gate.Memory{}
	want := func(outcome gate.Outcome, quarantined bool) {
		t.Helper()
		facts := gate.Facts{Observer: readFacts(e, rules, node), Memory: memory}
		plan := gate.Decide(e.Node(node), rules, facts, time.Now().Add(time.Hour))
		memory = plan.Memory
		if v := plan.Verdicts[0]; v.Outcome != outcome || v.Quarantine.Active() != quarantined {
			t.Fatalf("got %s for %q, want %s and a quarantine: %t", v.Outcome, v.Why(), outcome, quarantined)
		}
	}
	want(gate.Pass, false)
	e.Must(e.Client.Delete(t.Context(), old, client.GracePeriodSeconds(0)))
	want(gate.Fail, false)
	runPod(e, testcluster.NewDaemonPod(rolling, node), no)
	want(gate.Fail, false)
	e.Must(e.SetPodReady(t.Context(), steady.Namespace, steady.Name, no))
	want(gate.Fail, true)
}

func TestAnEditAnOldHeartbeatAndADrainAreNoFailures(t *testing.T) {
	e := shared(t)
	rule := quarantineRule("excused", 1)
	node := serve(e, rule, 1)[0]
	edit := func(change func(*v1alpha1.ConditionRequirement)) {
		e.Update(rule, func() { change(&rule.Spec.Conditions[0]) })
	}
	edit(func(c *v1alpha1.ConditionRequirement) { c.RequiredStatus = no })
	e.AwaitHeld(node, rule)
	edit(func(c *v1alpha1.ConditionRequirement) { c.RequiredStatus = yes })
	e.AwaitReleased(node, rule)

	cordon(e, node, true)
	e.SetAgent(node, no)
	e.AwaitHeld(node, rule)
	cordon(e, node, false)
	e.SetAgent(node, yes)
	e.AwaitReleased(node, rule)

	edit(func(c *v1alpha1.ConditionRequirement) { c.MaxHeartbeatAge = span(2 * time.Second) })
	e.AwaitHeld(node, rule)
	history := e.RecordTaint(node, rule)
	for range 2 { // The second time, the node has passed under this generation.
		e.SetAgent(node, yes)
		history.Next()
		history.Next()
	}
	awaitGauge(e, rule, "quarantined_nodes", 0)
}

func TestARecheckOfABootstrappedPoolIsPacedByMaxHeld(t *testing.T) {
	e := shared(t)
	rule := harness.NewRule("again", "again")
	rule.Spec.EnforcementMode, rule.Spec.MaxHeld = v1alpha1.EnforcementModeBootstrapOnly, new(intstr.FromInt32(1))
	e.Create(rule)
	nodes := e.CreatePool(rule.Name, 3) // They are young, and newer than the rule.
	e.AwaitTainted(rule.Name, rule, nodes...)
	for _, node := range nodes {
		e.SetAgent(node, yes)
		e.AwaitReleased(node, rule)
		e.SetAgent(node, no)
	}
	for _, node := range nodes {
		recheckNode(e, node, rule.Name)
		wantMarked(e, node, rule, false)
	}
	awaitGauge(e, rule, "waiting_nodes", 2)
	e.AwaitTainted(rule.Name, rule, nodes[0])
	e.SetAgent(nodes[0], yes)
	e.AwaitReleased(nodes[0], rule)
	wantMarked(e, nodes[0], rule, true)
	awaitGauge(e, rule, "waiting_nodes", 1)
}

func TestARecheckForgetsAWaiver(t *testing.T) {
	e := shared(t)
	rule := harness.NewRule("waived-once", "waived-once")
	rule.Spec.Deadline = &v1alpha1.Deadline{After: *span(time.Second), Action: v1alpha1.DeadlineActionRelease}
	node := join(e, rule).Name
	e.AwaitEvent(node, v1alpha1.ReasonDeadlineExceeded)
	history, asked := e.RecordTaint(node, rule), time.Now()
	recheckNode(e, node, rule.Name)
	history.Next()
	e.Must(history.Next().NotBefore(asked.Add(time.Second)))
}
