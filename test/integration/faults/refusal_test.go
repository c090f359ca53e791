package faults_test

import (
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// refusal makes the API server refuse the manager's writes to nodes, until end is called.
type refusal func(e *harness.Env) (end func())

func byRBAC(e *harness.Env) func() {
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "nrr-manager-role"}}
	e.Update(role, func() {
		i := slices.IndexFunc(role.Rules, func(r rbacv1.PolicyRule) bool {
			return slices.Contains(r.Resources, "nodes")
		})
		role.Rules[i].Verbs = []string{"get", "list", "watch"}
	})
	return func() { e.Must(e.InstallRBAC(e.T.Context())) }
}

// byPolicy refuses the nodes whose names begin with the prefix.
func byPolicy(prefix string) refusal {
	return unless("!object.metadata.name.startsWith('" + prefix + "')")
}

// unless refuses the updates of nodes for which a CEL expression is false.
func unless(allowed string) refusal {
	return func(e *harness.Env) func() {
		e.Must(e.Apply(e.T.Context(), []byte(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: frozen}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}]
  validations:
  - {expression: "`+allowed+`", message: a change freeze is on}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: frozen}
spec: {policyName: frozen, validationActions: [Deny]}`)))
		return func() {
			e.DeleteAndWait(&admissionv1.ValidatingAdmissionPolicyBinding{
				ObjectMeta: metav1.ObjectMeta{Name: "frozen"},
			})
		}
	}
}

// begin returns once the manager may not remove a node's taints.
func (refuse refusal) begin(e *harness.Env, node string) (end func()) {
	end = refuse(e)
	manager, err := kubernetes.NewForConfig(e.Account())
	e.Must(err)
	e.Eventually("writes are refused", func() error {
		_, err := manager.CoreV1().Nodes().Patch(e.T.Context(), node, types.MergePatchType,
			[]byte(`{"spec":{"taints":null}}`), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
		return harness.Want(err != nil, "one went through")
	})
	return end
}

func awaitFailure(e *harness.Env, rule *harness.Rule, counts v1alpha1.NodeCounts, reason, words string) {
	e.T.Helper()
	failure := awaitCounts(e, rule, counts).FailedNodes[0]
	e.Must(harness.Want(failure.Reason == reason && strings.Contains(failure.Message, words),
		"the failure is %+v, want %s and %q", failure, reason, words))
	e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonNodesFailing)
	event := e.AwaitEvent(failure.NodeName, reason)
	e.Must(harness.Want(event.Type == corev1.EventTypeWarning && strings.Contains(event.Message, words),
		"the event is a %s: %s", event.Type, event.Message))
	counted, _ := e.Metrics().Sum("node_readiness_failures_total",
		map[string]string{"rule": rule.Name, "reason": reason})
	e.Must(harness.Want(counted >= float64(counts.Failed), "the metric counts %v failures", counted))
}

func TestWritesAreRefusedForAWhile(t *testing.T) {
	e := own(t)
	// With one worker, a node that kept it would stop all others.
	e.RunManager("--node-concurrent-reconciles=1")
	for _, tc := range []struct {
		name, words string
		refusal
	}{{"rbac", "forbidden", byRBAC}, {"policy", "a change freeze is on", byPolicy("policy")}} {
		t.Run(tc.name, func(t *testing.T) {
			e := e.For(t)
			const size = 20
			rule, nodes := holdPool(e, tc.name, size)
			leaving := harness.Unlimited(harness.NewRule(tc.name+"-leaving", tc.name))
			sweeping := harness.NewRule(tc.name+"-sweeping", tc.name)
			e.Create(leaving)
			e.AwaitTainted(tc.name, leaving, nodes...)

			end := tc.begin(e, nodes[0])
			e.SetAgent(nodes[0], yes)
			awaitFailure(e, rule, v1alpha1.NodeCounts{Matched: size, Held: size, Failed: 1},
				"RemoveTaintError", tc.words)
			e.Create(sweeping)
			awaitCounts(e, sweeping, v1alpha1.NodeCounts{Matched: size, Failed: size - 1})
			e.AwaitEvent(nodes[1], "AddTaintError")
			e.Must(e.Client.Delete(t.Context(), leaving))
			e.AwaitCondition(leaving.Name, v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonDeleting)

			end()
			e.AwaitGone(leaving)
			e.Must(harness.Want(len(e.Tainted(tc.name, leaving)) == 0, "the finalizer went before the taints"))
			for _, rule := range []*harness.Rule{rule, sweeping} {
				e.AwaitTainted(tc.name, rule, nodes[1:]...)
				awaitCounts(e, rule, v1alpha1.NodeCounts{Matched: size, Held: size - 1})
				e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
			}
		})
	}
	t.Run("one rule's taint", func(t *testing.T) { refuseOneTaint(e.For(t)) })
	t.Run("one node for ever", func(t *testing.T) {
		e := e.For(t)
		rule, nodes := harness.Unlimited(harness.NewRule("stuck", "stuck")), e.CreatePool("stuck", 10)
		byPolicy(nodes[0]).begin(e, nodes[0])
		e.Create(rule)
		awaitFailure(e, rule, v1alpha1.NodeCounts{Matched: 10, Held: 9, Failed: 1},
			"AddTaintError", "a change freeze is on")
		for _, node := range nodes[1:] {
			e.SetAgent(node, yes)
			e.AwaitReleased(node, rule)
		}
		e.DeleteAndWait(e.Node(nodes[0]))
		awaitCounts(e, rule, v1alpha1.NodeCounts{Matched: 9})
	})
}

// refuseOneTaint does as AKS does for a taint that is a part of a pool's settings.
func refuseOneTaint(e *harness.Env) {
	const pool = "aks"
	node := e.CreatePool(pool, 1)[0]
	// Whichever way the taints are tried, the one that must stay comes before another.
	before, kept, after := harness.NewRule("aks-a", pool), harness.NewRule("aks-b", pool), harness.NewRule("aks-c", pool)
	for _, rule := range []*harness.Rule{before, kept, after} {
		e.Create(rule)
		e.AwaitHeld(node, rule)
	}
	end := unless("object.metadata.name != '"+node+"' || "+
		"has(object.spec.taints) && object.spec.taints.exists(t, t.key == '"+kept.Spec.Taint.Key+"')").begin(e, node)

	for _, agent := range []corev1.ConditionStatus{yes, no, yes} {
		e.SetAgent(node, agent)
		for _, rule := range []*harness.Rule{before, after} {
			e.Eventually("the taint of "+rule.Name+" follows", e.IsTainted(node, rule, agent == no))
		}
	}
	awaitFailure(e, kept, v1alpha1.NodeCounts{Matched: 1, Held: 1, Failed: 1}, "RemoveTaintError", "a change freeze is on")
	for _, rule := range []*harness.Rule{before, after} {
		awaitCounts(e, rule, v1alpha1.NodeCounts{Matched: 1})
		e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
	}
	end()
	e.AwaitReleased(node, kept)
}
