package extensions_test

import (
	"strings"
	"testing"
	"time"

	"k8s.io/utils/clock"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	checks "github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func daemonSetsCheck(group string, namespaces ...string) check {
	labels := map[string]v1alpha1.LabelValue{"critical": v1alpha1.LabelValue(group)}
	return check{Name: "critical", DaemonSets: &v1alpha1.DaemonSetsCheck{
		Selector: v1alpha1.LabelSelector{MatchLabels: labels}, Namespaces: namespaces,
	}}
}

func critical(group, namespace, name string, tolerations ...corev1.Toleration) *appsv1.DaemonSet {
	daemonSet := testcluster.NewDaemonSet(namespace, name, tolerations...)
	daemonSet.Labels = map[string]string{"critical": group}
	return daemonSet
}

// observeAt reads the cluster, and answers a rule's first check as if it were another time.
func observeAt(e *harness.Env, rule *harness.Rule, node string, now time.Time) gate.Observation {
	rules := []*gate.Rule{gate.Compile(rule)}
	facts := gate.Facts{Observer: readFacts(e, rules, node)}
	return gate.Decide(e.Node(node), rules, facts, now).Verdicts[0].Findings[0].Observation
}

func readFacts(e *harness.Env, rules []*gate.Rule, node string) gate.Observer {
	client, err := cluster.New(e.Config, clock.RealClock{})
	e.Must(err)
	return checks.Read(e.T.Context(), client, rules, node)
}

func wantObserved(e *harness.Env, seen gate.Observation, outcome gate.Outcome, words string) {
	e.T.Helper()
	ok := seen.Outcome == outcome && strings.Contains(seen.Reason, words)
	e.Must(harness.Want(ok, "got %s for %q, want %s for %q", seen.Outcome, seen.Reason, outcome, words))
}

func TestDaemonSetsWaitsForEachThatIsEligible(t *testing.T) {
	e := shared(t)
	rule := checkRule("each", daemonSetsCheck("each"))
	network := critical("each", "kube-system", "each-net", anyTaint)
	logs := critical("each", "default", "each-log", anyTaint)
	gpu, late := critical("each", "default", "each-gpu", anyTaint), critical("no", "default", "each-late", anyTaint)
	gpu.Spec.Template.Spec.NodeSelector = map[string]string{"gpu": "yes"}
	e.Create(network, logs, gpu, late)
	node := join(e, rule)
	awaitUnmet(e, rule, node.Name, "no Ready pod of DaemonSets default/each-log, kube-system/each-net", true)
	runPod(e, testcluster.NewDaemonPod(network, node.Name), yes)
	pod := runPod(e, testcluster.NewDaemonPod(logs, node.Name), no)
	awaitUnmet(e, rule, node.Name, "no Ready pod of DaemonSet default/each-log", true)
	e.Must(e.SetPodReady(t.Context(), pod.Namespace, pod.Name, yes))
	e.AwaitReleased(node.Name, rule)

	// A team joins the gate, and leaves it, by the label alone.
	e.Update(late, func() { late.Labels["critical"] = "each" })
	next := harness.NewNode("each-next", rule.Name)
	e.Create(next)
	runPod(e, testcluster.NewDaemonPod(network, next.Name), yes)
	runPod(e, testcluster.NewDaemonPod(logs, next.Name), yes)
	awaitUnmet(e, rule, next.Name, "no Ready pod of DaemonSet default/each-late", true)
	e.Update(late, func() { late.Labels = nil })
	e.AwaitReleased(next.Name, rule)
}

func TestDaemonSetsKeepsToItsNamespaces(t *testing.T) {
	e := shared(t)
	rule := checkRule("scoped", daemonSetsCheck("scoped", "kube-system", "kube-public"))
	e.Create(critical("scoped", "default", "scoped-outside", anyTaint))
	node := join(e, rule)
	e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonDaemonSetNotFound)
	awaitUnmet(e, rule, node.Name, "there is no DaemonSet with labels critical=scoped", true)
	inside := critical("scoped", "kube-system", "scoped-inside", anyTaint)
	e.Create(inside)
	runPod(e, testcluster.NewDaemonPod(inside, node.Name), yes)
	e.AwaitReleased(node.Name, rule)
	e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
}

func TestDaemonSetsIsUnknownWhereTheNodeIsNotAtFault(t *testing.T) {
	e := shared(t)
	rule := checkRule("blameless", daemonSetsCheck("blameless"))
	const serving = "blameless-serving"
	ownTaint := corev1.Toleration{Key: rule.Spec.Taint.Key, Operator: corev1.TolerationOpExists}
	agent := critical("blameless", "default", "blameless", ownTaint)
	agent.Spec.Template.Spec.NodeSelector = map[string]string{"gpu": "yes"}
	e.CreateInService(harness.NewNode(serving, rule.Name))
	e.Create(agent)
	joining := join(e, rule)
	awaitUnmet(e, rule, joining.Name, "no DaemonSet with labels critical=blameless runs on this node", true)
	awaitUnmet(e, rule, serving, "runs on this node", false)

	e.Update(agent, func() { agent.Spec.Template.Spec.NodeSelector = nil })
	awaitUnmet(e, rule, serving, "default/blameless is new, and has until", false)
	grown := agent.CreationTimestamp.Add(10 * time.Minute)
	young := observeAt(e, rule, serving, grown.Add(-time.Second))
	wantObserved(e, young, gate.Unknown, "is new")
	e.Must(harness.Want(young.Due.Equal(grown), "it is due at %s, want %s", young.Due, grown))
	wantObserved(e, observeAt(e, rule, serving, grown), gate.Fail, "no Ready pod of DaemonSet default/blameless")
	wantObserved(e, observeAt(e, rule, joining.Name, time.Now()), gate.Fail, "no Ready pod")

	// Every DaemonSet pod tolerates memory pressure. The other taint does not excuse this one from running.
	node := e.Node(serving)
	taint := func(key string) {
		e.Update(node, func() {
			node.Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}
		})
	}
	taint(corev1.TaintNodeMemoryPressure)
	wantObserved(e, observeAt(e, rule, serving, grown), gate.Fail, "no Ready pod")
	taint("example.com/dedicated")
	awaitUnmet(e, rule, serving, "does not tolerate the taint example.com/dedicated:NoSchedule", false)
	wantObserved(e, observeAt(e, rule, serving, grown), gate.Unknown, "does not tolerate")

	// Were the node tainted now, the pod could never come.
	taint(corev1.TaintNodeMemoryPressure)
	e.Update(agent, func() { agent.Spec.Template.Spec.Tolerations = nil })
	wantObserved(e, observeAt(e, rule, serving, grown), gate.Unknown, "does not tolerate the taint "+ownTaint.Key)
	runPod(e, testcluster.NewDaemonPod(agent, joining.Name), yes)
	e.AwaitReleased(joining.Name, rule)
}

func TestOrphanedPodsAreUnknown(t *testing.T) {
	for name, tested := range map[string]check{
		"orphan-one": daemonSetCheck("orphan-one"), "orphan-all": daemonSetsCheck("orphan-all"),
	} {
		t.Run(name, func(t *testing.T) { testOrphans(shared(t), checkRule(name, tested)) })
	}
}

func testOrphans(e *harness.Env, rule *harness.Rule) {
	agent := critical(rule.Name, "default", rule.Name, anyTaint)
	e.Create(agent)
	node := join(e, rule)
	e.AwaitHeld(node.Name, rule)
	pod := runPod(e, testcluster.NewDaemonPod(agent, node.Name), yes)
	e.AwaitReleased(node.Name, rule)
	versions := e.RecordNodes()

	// This is what the garbage collector does for --cascade=orphan.
	e.DeleteAndWait(agent)
	e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonDaemonSetNotFound)
	e.Update(pod, func() { pod.OwnerReferences = nil })
	agent = critical(rule.Name, "default", rule.Name, anyTaint)
	e.Create(agent)
	awaitUnmet(e, rule, node.Name, "its DaemonSet has not adopted it", false)
	e.Must(harness.Want(harness.MostTainted(versions(), rule) == 0, "the healthy node was tainted"))
	later := time.Now().Add(time.Hour)
	wantObserved(e, observeAt(e, rule, node.Name, later), gate.Unknown, "has not adopted")

	// An orphan does not speak for a pod of the DaemonSet's own, nor does one that is not Ready.
	own := testcluster.NewDaemonPod(agent, node.Name)
	own.Name += "-own"
	runPod(e, own, no)
	wantObserved(e, observeAt(e, rule, node.Name, later), gate.Fail, rule.Name)
	e.Update(own, func() { own.Labels = nil })
	e.Must(e.SetPodReady(e.T.Context(), pod.Namespace, pod.Name, no))
	wantObserved(e, observeAt(e, rule, node.Name, later), gate.Fail, rule.Name)

	e.Must(e.SetPodReady(e.T.Context(), pod.Namespace, pod.Name, yes))
	e.Update(pod, func() { pod.OwnerReferences = own.OwnerReferences })
	wantObserved(e, observeAt(e, rule, node.Name, later), gate.Pass, "Ready")
	e.AwaitReleased(node.Name, rule)
}

func TestARollOutIsNoFailureForAQuarantine(t *testing.T) {
	for name, tested := range map[string]check{
		"roll-one": daemonSetCheck("roll-one"),
		"roll-all": daemonSetsCheck("roll-all"),
		"roll-any": podsCheck("roll-any"),
	} {
		t.Run(name, func(t *testing.T) { testRollOut(shared(t), checkRule(name, tested)) })
	}
}

// testRollOut decides by itself, an hour ahead, so that the DaemonSet is not new.
func testRollOut(e *harness.Env, rule *harness.Rule) {
	agent, node := critical(rule.Name, "default", rule.Name, anyTaint), harness.NewNode(rule.Name, rule.Name)
	e.Create(agent, node)
	rule.UID, rule.Generation, rule.Spec.Quarantine = "rule", 1, &v1alpha1.Quarantine{Failures: 1}
	rules, facts := []*gate.Rule{gate.Compile(rule)}, gate.Facts{}
	decide := func(step string, outcome gate.Outcome, quarantined bool) {
		e.T.Helper()
		facts.Observer = readFacts(e, rules, node.Name)
		plan := gate.Decide(node, rules, facts, time.Now().Add(time.Hour))
		node, facts.Memory = plan.Apply(node), plan.Memory
		v := plan.Verdicts[0]
		e.Must(harness.Want(v.Outcome == outcome && v.Quarantine.Active() == quarantined,
			"%s: got %s (%s), quarantined: %t", step, v.Outcome, v.Why(), v.Quarantine.Active()))
	}
	old := runPod(e, testcluster.NewDaemonPod(agent, node.Name), yes)
	decide("at first", gate.Pass, false)
	e.Must(e.Client.Delete(e.T.Context(), old))
	decide("while the old pod terminates", gate.Fail, false)
	e.Must(e.Client.Delete(e.T.Context(), old, client.GracePeriodSeconds(0)))
	decide("with no pod", gate.Fail, false)
	pod := runPod(e, testcluster.NewDaemonPod(agent, node.Name), no)
	decide("while the new pod starts", gate.Fail, false)
	e.Must(e.SetPodReady(e.T.Context(), pod.Namespace, pod.Name, yes))
	decide("once it is Ready", gate.Pass, false)
	e.Must(e.SetPodReady(e.T.Context(), pod.Namespace, pod.Name, no))
	decide("once it fails", gate.Fail, true)
}
