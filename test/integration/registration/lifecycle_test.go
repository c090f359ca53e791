package registration_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

func TestNodesRegisterWithoutTheCRD(t *testing.T) {
	t.Parallel()
	e := withPolicy(t, nodePolicy)
	rule, node := harness.NewRule("rule", "pool"), harness.NewNode("node", "pool")
	store(e, rule)
	wantTaints(e, admit(e, node), harness.TaintOf(rule))

	e.DeleteAndWait(&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.CRDName}})
	e.Eventually("the rule is forgotten", func() error {
		return harness.Want(len(admit(e, node).Spec.Taints) == 0, "a new node is tainted")
	})

	// This API server has never known the kind. It has read all policies by the time it is ready.
	e.APIServer().Kill()
	e.Must(e.StartAPIServer(t.Context()))
	e.Create(node)
	wantTaints(e, node)
}

func TestControllerTakesOverFromThePolicy(t *testing.T) {
	t.Parallel()
	e := withPolicy(t, nodePolicy)
	rule, gone := harness.NewRule("rule", "pool"), harness.NewRule("gone", "gone")
	store(e, rule, gone)
	failing, passing := harness.NewNode("failing", "pool"), harness.NewNode("passing", "pool")
	moved, orphan := harness.NewNode("moved", "pool"), harness.NewNode("orphan", "gone")
	e.Create(failing, passing, moved, orphan)
	e.SetAgent(passing.Name, corev1.ConditionTrue)
	e.Update(moved, func() { moved.Labels["pool"] = "other" })
	e.DeleteAndWait(gone)
	for _, node := range []*corev1.Node{failing, passing, moved} {
		wantTaints(e, e.Node(node.Name), harness.TaintOf(rule))
	}
	wantTaints(e, e.Node(orphan.Name), harness.TaintOf(gone))

	e.RunManager()
	e.AwaitReleased(passing.Name, rule)
	e.AwaitReleased(moved.Name, rule)
	e.AwaitReleased(orphan.Name, gone)
	e.AwaitStatus(rule.Name, "one held node", func(s v1alpha1.NodeReadinessRuleStatus) bool {
		return s.Nodes != nil && s.Nodes.Matched == 2 && s.Nodes.Held == 1
	})
	wantTaints(e, e.Node(failing.Name), harness.TaintOf(rule))
	e.AwaitEvent(failing.Name, v1alpha1.ReasonTaintAdopted)
	e.SetAgent(failing.Name, corev1.ConditionTrue)
	e.AwaitReleased(failing.Name, rule)
}
