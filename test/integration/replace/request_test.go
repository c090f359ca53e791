package replace_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestABadNewNodeIsReplaced(t *testing.T) {
	e, rule := shared(t), replacing("bad")
	node := newNode("bad", rule)
	owner := claim(e, node)
	// None of these is work that has landed on an open node.
	tolerant, ended := tolerantPod("tolerant", node.Name, "ReplicaSet"), testcluster.NewPod("default", "ended", node.Name, nil)
	e.Create(ended)
	e.Must(e.EndPod(t.Context(), ended, 0, ""))
	mirror := testcluster.NewPod("default", "mirror", node.Name, nil)
	mirror.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"}
	daemonSet := testcluster.NewDaemonSet("default", "logs")
	e.Create(daemonSet)
	e.Create(tolerant, mirror, testcluster.NewDaemonPod(daemonSet, node.Name), rule, node)

	e.AwaitGone(owner)
	stored := e.Node(node.Name)
	condition := request(stored)
	if condition == nil || !strings.Contains(condition.Message, harness.AgentReady+": not reported") {
		t.Errorf("the request is %+v, want one with the cause", condition)
	}
	if !harness.HasTaint(stored, harness.TaintOf(rule)) || stored.Labels[v1alpha1.OverdueLabel] != "true" {
		t.Errorf("the node has %v and %v, want it held and overdue", stored.Spec.Taints, stored.Labels)
	}
	e.AwaitEvent(node.Name, v1alpha1.ReasonReplacementRequested)
	awaitUsed(e, rule, 1, 1)
	e.AwaitMetric("node_readiness_replacements_total", map[string]string{"rule": rule.Name}, 1)
	e.AwaitMetric("node_readiness_replacements_left", map[string]string{"rule": rule.Name}, 2)
	name := e.TasksOf(rule, v1alpha1.TaskActionReplace)[0].Name
	e.AwaitTask(name, v1alpha1.TaskRunning)
	e.DeleteAndWait(stored)
	awaitUsed(e, rule, 1, 0)
	e.DeleteAndWait(rule)
	task := e.AwaitTask(name, v1alpha1.TaskSucceeded)
	e.Must(harness.Want(strings.Contains(task.Status.Cause, harness.AgentReady), "its cause is %q", task.Status.Cause))
}

// tolerantPod tolerates every taint. A ReplicaSet's is that of a Deployment.
func tolerantPod(name, node, owner string) *corev1.Pod {
	pod := testcluster.NewPod("default", name, node, map[string]string{"pod-template-hash": "1"})
	pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: owner, Name: name, UID: "1", Controller: new(true)}}
	return pod
}

func TestAnotherClaimOfTheSameNameIsLeft(t *testing.T) {
	e, rule := shared(t), replacing("namesake")
	node := newNode("namesake", rule)
	other := claim(e, node)
	node.OwnerReferences[0].UID = "of-an-earlier-claim"
	e.Create(rule, node)
	e.Eventually("the node has its request", requests(e, rule, 1))
	e.Consistently("the claim stays", lull, func() error {
		return e.Client.Get(t.Context(), client.ObjectKeyFromObject(other), other)
	})
}

func bypass(object metav1.Object, until time.Time) {
	annotations := object.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[v1alpha1.BypassAnnotation] = until.Format(time.RFC3339)
	object.SetAnnotations(annotations)
}

func TestARequestIsTakenBack(t *testing.T) {
	type story = func(*harness.Env, *harness.Rule, *corev1.Node)
	for name, change := range map[string]story{
		"release": func(e *harness.Env, _ *harness.Rule, n *corev1.Node) { e.SetAgent(n.Name, yes) },
		"bypass": func(e *harness.Env, _ *harness.Rule, n *corev1.Node) {
			e.Update(n, func() { bypass(n, time.Now().Add(time.Hour)) })
		},
		"recheck": func(e *harness.Env, _ *harness.Rule, n *corev1.Node) {
			e.Update(n, func() { n.Annotations[v1alpha1.RecheckAnnotation] = v1alpha1.RecheckAll })
		},
		"dry-run": func(e *harness.Env, r *harness.Rule, _ *corev1.Node) { e.Update(r, func() { r.Spec.DryRun = true }) },
		"report": func(e *harness.Env, r *harness.Rule, _ *corev1.Node) {
			e.Update(r, func() { r.Spec.Deadline.Action = v1alpha1.DeadlineActionReport })
		},
		"relabel":  func(e *harness.Env, _ *harness.Rule, n *corev1.Node) { e.Relabel(n.Name, "elsewhere") },
		"deletion": func(e *harness.Env, r *harness.Rule, _ *corev1.Node) { e.DeleteAndWait(r) },
	} {
		t.Run(name, func(t *testing.T) {
			e, rule := shared(t), replacing(name)
			// With no budget left, a node that is overdue again gets no second request.
			rule.Spec.Deadline.MaxReplacements, rule.Spec.Deadline.After.Duration = new(int32(1)), 5*time.Second
			node := newNode(name, rule)
			e.Create(rule, node)
			e.Eventually("the node has its request", requests(e, rule, 1))
			change(e, rule, node)
			e.AwaitEvent(name, v1alpha1.ReasonReplacementWithdrawn)
			if stored := e.Node(name); request(stored) != nil || stored.Status.Conditions[0].Type == "" {
				t.Errorf("the node has the conditions %v", stored.Status.Conditions)
			}
		})
	}
}

func TestARequestStaysWhileAnyRuleAsks(t *testing.T) {
	e, first, second := shared(t), replacing("both"), replacing("both-too")
	second.Spec.NodeSelector = first.Spec.NodeSelector
	e.Create(first, second, harness.NewNode("both", "both", harness.TaintOf(first), harness.TaintOf(second)))
	e.Eventually("the node has its request", requests(e, first, 1))
	awaitOverdue(e, second, 1)
	payer, other := first, second
	if budget := e.Rule(first.Name).Status.Replacements; budget == nil || budget.Used == 0 {
		payer, other = second, first
	}
	e.DeleteAndWait(payer)
	awaitUsed(e, other, 1, 1)
	e.Must(requests(e, first, 1)())
	e.Must(harness.Want(len(e.Events("both", v1alpha1.ReasonReplacementWithdrawn)) == 0, "it was taken back"))
}

func TestNodesThatAreNeverReplaced(t *testing.T) {
	for name, arrange := range map[string]func(*harness.Env, *harness.Rule){
		"older-than-the-rule": func(e *harness.Env, rule *harness.Rule) {
			e.CreateInService(newNode(rule.Name, rule))
			e.Create(rule)
		},
		"has-passed": func(e *harness.Env, rule *harness.Rule) {
			node := newNode(rule.Name, rule)
			node.Status.Conditions = append(node.Status.Conditions, testcluster.Condition(harness.AgentReady, yes))
			e.Create(rule, node)
			e.AwaitReleased(node.Name, rule)
			e.SetAgent(node.Name, corev1.ConditionFalse)
		},
		"was-bypassed": func(e *harness.Env, rule *harness.Rule) {
			node := newNode(rule.Name, rule)
			bypass(node, time.Now().Add(time.Hour))
			e.Create(rule, node)
			e.AwaitReleased(node.Name, rule)
			e.Update(node, func() { delete(node.Annotations, v1alpha1.BypassAnnotation) })
		},
		"only-unknown": func(e *harness.Env, rule *harness.Rule) {
			missing := &v1alpha1.DaemonSetCheck{Namespace: "default", Name: "missing"}
			rule.Spec.Conditions, rule.Spec.Checks = nil, []v1alpha1.Check{{Name: "agent", DaemonSet: missing}}
			e.Create(rule, newNode(rule.Name, rule))
		},
		"agent-kept-away": func(e *harness.Env, rule *harness.Rule) {
			agent := testcluster.NewDaemonSet("default", "kept-away",
				corev1.Toleration{Key: rule.Spec.Taint.Key, Operator: "Exists"})
			check := v1alpha1.Check{Name: "agent", DaemonSet: &v1alpha1.DaemonSetCheck{Namespace: "default", Name: agent.Name}}
			rule.Spec.Conditions, rule.Spec.Checks = nil, []v1alpha1.Check{check}
			othersTaint := harness.TaintOf(replacing("another"))
			e.Create(agent, rule, harness.NewNode(rule.Name, rule.Name, harness.TaintOf(rule), othersTaint))
		},
		"has-a-tolerant-job": func(e *harness.Env, rule *harness.Rule) {
			e.Create(tolerantPod("job", rule.Name, "Job"), rule, newNode(rule.Name, rule))
			e.AwaitEvent(rule.Name, v1alpha1.ReasonReplacementVetoed)
		},
		"do-not-repair": func(e *harness.Env, rule *harness.Rule) {
			node := newNode(rule.Name, rule)
			node.Annotations = map[string]string{"karpenter.sh/do-not-repair": "true"}
			e.Create(rule, node)
			e.AwaitEvent(rule.Name, v1alpha1.ReasonReplacementVetoed)
		},
		"has-a-workload": func(e *harness.Env, rule *harness.Rule) {
			e.Create(testcluster.NewPod("default", "work", rule.Name, nil), rule, newNode(rule.Name, rule))
			event := e.AwaitEvent(rule.Name, v1alpha1.ReasonReplacementVetoed)
			e.Must(harness.Want(strings.Contains(event.Message, "default/work"), "%q names no pod", event.Message))
		},
	} {
		t.Run(name, func(t *testing.T) {
			e, rule := shared(t), replacing(name)
			arrange(e, rule)
			awaitOverdue(e, rule, 1)
			e.Consistently("the node has no request", lull, requests(e, rule, 0))
			awaitUsed(e, rule, 0, 0)
		})
	}
}
