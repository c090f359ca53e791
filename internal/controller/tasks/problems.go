package tasks

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/rights"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// The rights to make requests are opt-in, so their absence is normal, and must not use up a budget.
var (
	writeCondition = rights.Right{Verb: "patch", Resource: "nodes", Subresource: "status"}
	deleteClaims   = rights.Right{Verb: "delete", Group: task.NodeClaims.Group, Resource: task.NodeClaims.Resource}
)

// Problems lists the watches that a rule's tasks need, and that do not work. The checks report those of their own.
func (c *Controller) Problems(rule *gate.Rule) []gate.Problem {
	facts := c.Gate.Facts()
	if facts == nil || !rule.Enforcing() {
		return nil
	}
	var problems []gate.Problem
	if rule.HasTests() {
		problems = check.WatchProblems(corev1.SchemeGroupVersion.WithResource("pods"), c.pods.health())
	}
	if problem := cmp.Or(facts.TaskProblem(), facts.WorkProblem(rule)); problem != nil && rule.MakesRequests() {
		problems = append(problems, *problem)
	}
	return problems
}

// Needs lists the rights without which a rule's tasks cannot run. The watches report those for reading.
func (c *Controller) Needs(rule *gate.Rule) []rights.Need {
	if !rule.Enforcing() || !rule.HasTests() && !rule.MakesRequests() {
		return nil
	}
	var needs []rights.Need
	for _, verb := range []string{"create", "patch"} {
		right := rights.Right{Verb: verb, Group: v1alpha1.GroupVersion.Group, Resource: v1alpha1.TaskResource}
		needs = append(needs, rights.Need{Right: right, Problem: gate.Problem{
			Reason: v1alpha1.ReasonTaskForbidden, Cause: "the controller may not " + right.String(),
			Fix: "apply this release's role",
		}})
	}
	return slices.Concat(needs, testNeeds(rule), c.requestNeeds(rule))
}

func testNeeds(rule *gate.Rule) (needs []rights.Need) {
	for _, spec := range rule.Spec.Checks {
		if spec.Test == nil {
			continue
		}
		for _, verb := range []string{"create", "delete"} {
			right := rights.Right{Verb: verb, Resource: "pods", Namespace: spec.Test.Namespace}
			needs = append(needs, rights.Need{Right: right, Problem: gate.Problem{
				Reason: v1alpha1.ReasonTestPodRefused, Check: spec.Name,
				Cause: "the controller may not " + right.String(), Fix: check.TestRoleFix(right.Namespace),
			}})
		}
	}
	return needs
}

func (c *Controller) requestNeeds(rule *gate.Rule) (needs []rights.Need) {
	if !rule.MakesRequests() {
		return nil
	}
	reason, effect := v1alpha1.ReasonReplacementForbidden, "the deadline only reports overdue nodes"
	if rule.Spec.Repair != nil {
		reason, effect = v1alpha1.ReasonRepairForbidden, "nodes are held but not repaired"
	}
	wantedWithClaim := func(node *task.Node) bool {
		return node.HasClaim && node.Asks(rule.UID, node.UID, v1alpha1.TaskActionReplace)
	}
	for _, right := range requestRights(slices.ContainsFunc(c.needs.all(), wantedWithClaim)) {
		needs = append(needs, rights.Need{Right: right, Problem: gate.Problem{
			Reason: reason, Cause: fmt.Sprintf("the controller may not %s, so %s", right, effect),
			Fix: "add the Kustomize component config/components/replace, or set the chart value replace.enabled",
		}})
	}
	return needs
}

func requestRights(deletesClaim bool) []rights.Right {
	if deletesClaim {
		return []rights.Right{writeCondition, deleteClaims}
	}
	return []rights.Right{writeCondition}
}

// missingRight asks afresh for those that a request needs.
func (r *run) missingRight(ctx context.Context, action v1alpha1.TaskAction) (string, error) {
	for _, right := range requestRights(r.node.HasClaim && action == v1alpha1.TaskActionReplace) {
		if allowed, err := r.Rights.Ask(ctx, right); !allowed {
			r.wakeAt(time.Now().Add(rights.Retry), true)
			return "the controller may not " + right.String(), err
		}
	}
	return "", nil
}
