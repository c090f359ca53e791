package harness

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// Rule is short for the API's type.
type Rule = v1alpha1.NodeReadinessRule

// AgentReady is the condition that NewRule requires to be True.
const AgentReady = "example.com/AgentReady"

// NewRule returns a continuous rule with the taint readiness.k8s.io/<name>:NoSchedule,
// on the nodes of a pool.
func NewRule(name, pool string) *Rule {
	return &Rule{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: v1alpha1.NodeReadinessRuleSpec{
			NodeSelector: v1alpha1.LabelSelector{
				MatchLabels: map[string]v1alpha1.LabelValue{"pool": v1alpha1.LabelValue(pool)},
			},
			EnforcementMode: v1alpha1.EnforcementModeContinuous,
			Taint:           v1alpha1.Taint{Key: v1alpha1.TaintPrefix + name, Effect: corev1.TaintEffectNoSchedule},
			Conditions:      []v1alpha1.ConditionRequirement{{Type: AgentReady, RequiredStatus: corev1.ConditionTrue}},
		},
	}
}

// Unlimited lifts a rule's default limit, so that it holds a whole pool of which no node has passed.
func Unlimited(rule *Rule) *Rule {
	rule.Spec.MaxHeld = new(intstr.FromString("100%"))
	return rule
}

// NewNode returns a node of a pool, without the AgentReady condition.
func NewNode(name, pool string, taints ...corev1.Taint) *corev1.Node {
	return testcluster.NewNode(name, map[string]string{"pool": pool}, taints...)
}

// TaintOf returns a rule's taint as it is on a node.
func TaintOf(rule *Rule) corev1.Taint {
	return corev1.Taint{Key: rule.Spec.Taint.Key, Value: string(rule.Spec.Taint.Value), Effect: rule.Spec.Taint.Effect}
}

// HasTaint matches by key and effect.
func HasTaint(node *corev1.Node, taint corev1.Taint) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
}

// Create stores objects, in order.
func (e *Env) Create(objects ...client.Object) {
	e.T.Helper()
	for _, object := range objects {
		e.Must(e.Client.Create(e.T.Context(), object))
	}
}

// CreateInService stores nodes, and returns once a rule created next is newer than
// they are. Creation times are whole seconds, and a tie makes a node joining.
func (e *Env) CreateInService(nodes ...*corev1.Node) {
	e.T.Helper()
	for _, node := range nodes {
		e.Create(node)
	}
	time.Sleep(time.Until(nodes[len(nodes)-1].CreationTimestamp.Add(time.Second)))
}

// Update reads an object into the given one, calls change and writes it, until no one else was in between.
func (e *Env) Update(object client.Object, change func()) {
	e.T.Helper()
	backoff := retry.DefaultRetry
	backoff.Steps = 100
	e.Must(retry.RetryOnConflict(backoff, func() error {
		if err := e.Client.Get(e.T.Context(), client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		change()
		return e.Client.Update(e.T.Context(), object)
	}))
}

// DeleteAndWait deletes an object, and waits until it is gone.
func (e *Env) DeleteAndWait(object client.Object) {
	e.T.Helper()
	e.Must(e.Client.Delete(e.T.Context(), object))
	e.AwaitGone(object)
}

// AwaitGone waits until an object does not exist.
func (e *Env) AwaitGone(object client.Object) {
	e.T.Helper()
	e.Eventually(object.GetName()+" is gone", func() error {
		err := e.Client.Get(e.T.Context(), client.ObjectKeyFromObject(object), object)
		return Want(err != nil && client.IgnoreNotFound(err) == nil,
			"get gave %v, with finalizers %v", err, object.GetFinalizers())
	})
}

// Node reads a node.
func (e *Env) Node(name string) *corev1.Node {
	e.T.Helper()
	node, err := e.Clientset.CoreV1().Nodes().Get(e.T.Context(), name, metav1.GetOptions{})
	e.Must(err)
	return node
}

// Rule reads a rule.
func (e *Env) Rule(name string) *Rule {
	e.T.Helper()
	rule := &Rule{}
	e.Must(e.Client.Get(e.T.Context(), client.ObjectKey{Name: name}, rule))
	return rule
}

// SetAgent reports a node's AgentReady condition.
func (e *Env) SetAgent(node string, status corev1.ConditionStatus) {
	e.T.Helper()
	e.Must(e.SetConditions(e.T.Context(), node, testcluster.Condition(AgentReady, status)))
}

// IsTainted is a check that a node has, or lacks, a rule's taint.
func (e *Env) IsTainted(node string, rule *Rule, want bool) func() error {
	return func() error {
		n := e.Node(node)
		return Want(HasTaint(n, TaintOf(rule)) == want,
			"node %s has taints %v and annotations %v", node, n.Spec.Taints, n.Annotations)
	}
}

// AwaitHeld waits until a node has a rule's taint.
func (e *Env) AwaitHeld(node string, rule *Rule) {
	e.T.Helper()
	e.Eventually("rule "+rule.Name+" holds "+node, e.IsTainted(node, rule, true))
}

// AwaitReleased waits until a node lacks a rule's taint.
func (e *Env) AwaitReleased(node string, rule *Rule) {
	e.T.Helper()
	e.Eventually("rule "+rule.Name+" releases "+node, e.IsTainted(node, rule, false))
}

// AwaitStatus waits until the status describes the rule's generation and passes the
// check. It fails the test on any status that breaks an invariant.
func (e *Env) AwaitStatus(name, what string, check func(v1alpha1.NodeReadinessRuleStatus) bool) *Rule {
	e.T.Helper()
	var rule *Rule
	e.Eventually("rule "+name+" reports "+what, func() error {
		rule = e.Rule(name)
		e.Must(checkInvariants(rule))
		return Want(rule.Status.ObservedGeneration == rule.Generation && check(rule.Status),
			"generation %d has counts %+v and status %+v", rule.Generation, rule.Status.Nodes, rule.Status)
	})
	return rule
}

// AwaitCondition waits for a status condition with the given reason, and returns it.
func (e *Env) AwaitCondition(
	rule, conditionType string, status metav1.ConditionStatus, reason string,
) *metav1.Condition {
	e.T.Helper()
	var found *metav1.Condition
	e.AwaitStatus(rule, conditionType+"="+string(status)+" for "+reason, func(s v1alpha1.NodeReadinessRuleStatus) bool {
		found = meta.FindStatusCondition(s.Conditions, conditionType)
		return found != nil && found.Status == status && found.Reason == reason
	})
	return found
}

func checkInvariants(rule *Rule) error {
	status, counts := rule.Status, rule.Status.Nodes
	if counts == nil { // Not written yet, or under the older CRD.
		return Want(status.ObservedGeneration <= rule.Generation,
			"observedGeneration passes generation %d: %+v", rule.Generation, status)
	}
	return Want(status.ObservedGeneration <= rule.Generation &&
		meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady) != nil &&
		counts.Held+counts.Released == counts.Matched && len(status.FailedNodes) <= int(counts.Failed) &&
		len(status.NodeEvaluations) <= int(counts.Matched) &&
		len(status.NodeEvaluations)+int(status.OmittedNodes) >= int(counts.Matched),
		"generation %d has an inconsistent status, with counts %+v: %+v", rule.Generation, *counts, status)
}

// Events returns the events about a node or rule that have the given reason.
func (e *Env) Events(name, reason string) []corev1.Event {
	e.T.Helper()
	events, err := e.Clientset.CoreV1().Events("").List(e.T.Context(),
		metav1.ListOptions{FieldSelector: "involvedObject.name=" + name + ",reason=" + reason})
	e.Must(err)
	return events.Items
}

// AwaitEvent waits for such an event, and returns the first.
func (e *Env) AwaitEvent(name, reason string) corev1.Event {
	e.T.Helper()
	var events []corev1.Event
	e.Eventually(name+" has a "+reason+" event", func() error {
		events = e.Events(name, reason)
		return Want(len(events) > 0, "it has none")
	})
	return events[0]
}
