package extensions_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// awaitDefaultLimit waits until a rule holds so many nodes of a pool, and names the limit that spares the others.
func awaitDefaultLimit(e *harness.Env, rule *harness.Rule, pool, cause string, held, spared int) {
	e.T.Helper()
	words := fmt.Sprintf("the default limit for %s allows %d nodes. It leaves %d nodes failing", cause, held, spared)
	e.AwaitStatus(rule.Name, words, func(s status) bool {
		limited := meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionLimited)
		return limited.Status == metav1.ConditionTrue && limited.Reason == v1alpha1.ReasonDefaultLimitReached &&
			strings.Contains(limited.Message, words) && int(s.Nodes.Held) == held
	})
	tainted := e.Tainted(pool, rule)
	e.Must(harness.Want(len(tainted) == held, "rule %s has tainted %v, want %d nodes", rule.Name, tainted, held))
}

func awaitAllHeld(e *harness.Env, rule *harness.Rule, size int32) {
	e.T.Helper()
	awaitCounts(e, rule, size, size, 0)
	e.AwaitCondition(rule.Name, v1alpha1.ConditionLimited, metav1.ConditionFalse, v1alpha1.ReasonWithinLimit)
}

func wantMostTainted(e *harness.Env, versions []*corev1.Node, rule *harness.Rule, want int) {
	e.T.Helper()
	most := harness.MostTainted(versions, rule)
	e.Must(harness.Want(most == want, "rule %s tainted up to %d nodes at once, want %d", rule.Name, most, want))
}

// mistypedRules returns a rule on a pool for each kind of typo, effect and mode, by name.
func mistypedRules(pool string) map[string]*harness.Rule {
	wrongNamespace := podsCheck("agent")
	wrongNamespace.Pods.Namespace = "kube-sytsem"
	typos := map[string]*harness.Rule{
		"condition":  harness.NewRule("", pool),
		"expression": checkRule(pool, check{Name: "cel", Expression: `node.metadata.labels.pool == "tpyo"`}),
		"pods":       checkRule(pool, wrongNamespace),
	}
	rules := map[string]*harness.Rule{}
	for typo, base := range typos {
		for _, effect := range []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute} {
			for _, mode := range []v1alpha1.EnforcementMode{
				v1alpha1.EnforcementModeContinuous, v1alpha1.EnforcementModeBootstrapOnly,
			} {
				rule := base.DeepCopy()
				rule.Name = strings.ToLower(fmt.Sprint(typo, "-", effect, "-", mode))
				rule.Spec.Taint = v1alpha1.Taint{Key: v1alpha1.TaintPrefix + rule.Name, Effect: effect}
				rule.Spec.EnforcementMode = mode
				if typo == "pods" && effect == corev1.TaintEffectNoExecute {
					rule.Spec.HoldAfter = span(time.Millisecond) // In place of the minute that a missing pod gets.
				}
				rules[rule.Name] = rule
			}
		}
	}
	return rules
}

func TestATypoHoldsATenthOfThePool(t *testing.T) {
	e := own(t)
	const pool, size, limit = "typo", 50, 5
	causes := map[corev1.TaintEffect]string{
		corev1.TaintEffectNoSchedule: "a rule that no node has met", corev1.TaintEffectNoExecute: "a NoExecute taint",
	}
	e.RunManager()
	elsewhere := e.CreatePool("elsewhere", 10)
	nodes, rules := e.CreatePool(pool, size), mistypedRules(pool)
	finish := e.RecordNodes()
	for _, rule := range rules {
		e.Create(rule)
	}
	for _, rule := range rules {
		awaitDefaultLimit(e, rule, pool, causes[rule.Spec.Taint.Effect], limit, size-limit)
	}
	versions := finish()
	for _, rule := range rules {
		wantMostTainted(e, versions, rule, limit)
	}

	lifted := rules["expression-noexecute-continuous"]
	e.Update(lifted, func() { harness.Unlimited(lifted) })
	awaitAllHeld(e, lifted, size)

	// One node that passes shows that there is no typo. That makes no eviction safer.
	proven, evicting := rules["condition-noschedule-continuous"], rules["condition-noexecute-continuous"]
	e.SetAgent(nodes[0], yes)
	e.AwaitTainted(pool, proven, nodes[1:]...)
	awaitDefaultLimit(e, evicting, pool, causes[corev1.TaintEffectNoExecute], limit, size-limit-1)
	e.SetAgent(nodes[0], no)
	awaitAllHeld(e, proven, size)

	// The next manager sees no node pass, and knows all the same.
	e.Manager.Kill()
	for _, node := range elsewhere {
		e.Relabel(node, pool)
	}
	e.RunManager()
	awaitAllHeld(e, proven, size+10)
	awaitDefaultLimit(e, rules["pods-noschedule-continuous"], pool, causes[corev1.TaintEffectNoSchedule], 6, 54)
}

func TestAnEditBringsTheDefaultLimitBack(t *testing.T) {
	e := shared(t)
	rule := harness.NewRule("edited", "edited")
	serve(e, rule, 8)
	finish := e.RecordNodes()
	e.Update(rule, func() { rule.Spec.Conditions[0].Type = "example.com/AgnetReady" })
	awaitDefaultLimit(e, rule, rule.Name, "a rule that no node has met", 5, 3)
	wantMostTainted(e, finish(), rule, 5)
}

func TestAFlappingAgentLeavesATenthInQuarantine(t *testing.T) {
	e := shared(t)
	const size = 20
	rule := quarantineRule("outage", 3)
	nodes := serve(e, rule, size)
	report := func(agent corev1.ConditionStatus) {
		for _, node := range nodes {
			e.SetAgent(node, agent)
		}
	}
	for range 2 {
		report(no)
		e.AwaitTainted(rule.Name, rule, nodes...)
		report(yes)
		e.AwaitTainted(rule.Name, rule)
	}
	report(no)
	e.AwaitTainted(rule.Name, rule, nodes...) // A node that fails now needs no place.
	report(yes)
	awaitDefaultLimit(e, rule, rule.Name, "a quarantine", 2, size-2)
	awaitGauge(e, rule, "quarantined_nodes", size)

	e.Update(rule, func() { harness.Unlimited(rule) })
	awaitAllHeld(e, rule, size)
}

// runOldDaemonSet stores a DaemonSet that has had its time to start, with a pod on each node.
func runOldDaemonSet(e *harness.Env, daemonSet *appsv1.DaemonSet, nodes []string, ready corev1.ConditionStatus) {
	e.T.Helper()
	e.Create(daemonSet)
	e.Must(e.Backdate(e.T.Context(), daemonSet, time.Hour))
	for _, node := range nodes {
		runPod(e, testcluster.NewDaemonPod(daemonSet, node), ready)
	}
}

func TestABrokenDaemonSetThatGetsTheLabelHoldsFiveNodes(t *testing.T) {
	e := shared(t)
	const size, limit = 20, 5
	rule := checkRule("labelled", daemonSetsCheck("labelled"))
	nodes, broken := e.CreatePool(rule.Name, size), critical("no", "default", "labelled-broken", anyTaint)
	runOldDaemonSet(e, critical(rule.Name, "default", "labelled-healthy", anyTaint), nodes, yes)
	runOldDaemonSet(e, broken, nodes, no)
	e.Create(rule)
	awaitPassing(e, rule, size)

	finish := e.RecordNodes()
	e.Update(broken, func() { broken.Labels["critical"] = rule.Name })
	awaitDefaultLimit(e, rule, rule.Name, "a daemonSets check", limit, size-limit)
	e.Update(broken, func() { broken.Labels = nil })
	e.AwaitTainted(rule.Name, rule)
	wantMostTainted(e, finish(), rule, limit)
}
