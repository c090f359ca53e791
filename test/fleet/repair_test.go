//go:build e2e && linux

package fleet

import (
	"slices"
	"testing"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

func TestRepairReplacesANodeThatARebootDidNotCureUnderAPodDisruptionBudget(t *testing.T) {
	t.Parallel()
	p := newPoolOf(t, "repair", "repair-karpenter").start()
	app := p.deploy("app", 2, 8)
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.name, Name: "app"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: app.Spec.Selector, MinAvailable: new(intstr.FromInt32(2))},
	}
	p.Create(budget)
	names := p.awaitRunning(2).names()
	bad, good := names[0], names[1]
	p.editRule(func(spec *v1alpha1.NodeReadinessRuleSpec) {
		spec.HoldAfter.Duration = time.Second
		spec.Repair.After.Duration = enoughToBoot
	})

	p.breakDriver(onNode(bad))
	p.await("its reboot is requested, though it has work", func(a *audit) bool {
		node := a.nodes[bad]
		return node.Labels[v1alpha1.RebootRequestedLabel] == node.Status.NodeInfo.BootID
	})
	p.reboot(bad)
	p.await("the request has gone", func(a *audit) bool {
		return a.nodes[bad].Labels[v1alpha1.RebootRequestedLabel] == ""
	})
	p.stays("the node has its time to pass", func(a *audit) bool { return len(a.replaced) == 0 })

	p.editRule(func(spec *v1alpha1.NodeReadinessRuleSpec) {
		spec.Repair.Timeout = &metav1.Duration{Duration: enoughToBoot}
	})
	p.await("its replacement is requested", func(a *audit) bool { return a.replaced.Has(bad) })
	p.AwaitEvent(bad, "FailedDraining")
	p.stays("the budget keeps the pod, and so the node", func(a *audit) bool {
		return a.nodes[bad] != nil && slices.ContainsFunc(a.podsOn(bad, workloadPod), isReady)
	})

	p.Update(budget, func() { budget.Spec.MinAvailable = new(intstr.FromInt32(1)) })
	p.await("the node is gone, and both pods run", func(a *audit) bool { return a.nodes[bad] == nil && a.running() == 2 })
	p.expect("it alone was replaced, and only its pod moved", func(a *audit) bool {
		return len(a.replaced) == 1 && a.replaced.Has(bad) && a.nodes[good] != nil && a.bindings == 3
	})
	p.expectBought(3)
	for _, action := range []v1alpha1.TaskAction{v1alpha1.TaskActionReboot, v1alpha1.TaskActionReplace} {
		p.Eventually("one task to "+string(action)+" has succeeded", func() error {
			tasks := p.TasksOf(p.rule, action)
			return harness.Want(len(tasks) == 1 && tasks[0].Status.Phase == v1alpha1.TaskSucceeded, "they are %+v", tasks)
		})
	}
}
