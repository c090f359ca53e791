package doctor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

// unheededAfter is longer than a remediator needs to notice a request.
const unheededAfter = 10 * time.Minute

// unheeded is what some requests have in common on which no remediator has begun.
type unheeded struct {
	level     Level
	what, fix string
}

// checkRemediators finds the requests that nobody acts on.
func (e *exam) checkRemediators(ctx context.Context) {
	groups := map[unheeded][]string{}
	hasMedik8s := sync.OnceValue(func() bool { return e.client.Serves(ctx, "remediation.medik8s.io") })
	for i := range e.survey.Nodes {
		decided := &e.survey.Nodes[i]
		for _, action := range marks.Requests(decided.Node) {
			if marks.Requested(decided.Node, action) && !begun(decided.Node) {
				key := e.weighRequest(decided, action, remediatorFix(decided.Node, action, hasMedik8s()))
				groups[key] = append(groups[key], decided.Node.Name)
			}
		}
	}
	order := func(a, b unheeded) int { return cmp.Or(cmp.Compare(a.what, b.what), cmp.Compare(a.fix, b.fix)) }
	for _, key := range slices.SortedFunc(maps.Keys(groups), order) {
		e.find(key.level, key.fix, "%s %s", key.what, some(groups[key]))
	}
	if missed := e.missedReboots(ctx); len(missed) > 0 {
		e.find(Warning, remediatorFix(&corev1.Node{}, v1alpha1.TaskActionReboot, hasMedik8s()),
			"nobody has rebooted %s within repair.timeout, and no reboot has worked since", some(missed))
	}
}

func begun(node *corev1.Node) bool { return marks.WhyTakenOut(node) != "" }

func (e *exam) weighRequest(decided *cluster.Decided, action v1alpha1.TaskAction, fix string) unheeded {
	old := slices.ContainsFunc(decided.Node.Status.Conditions, func(c corev1.NodeCondition) bool {
		since := c.LastTransitionTime
		return c.Type == marks.RequestConditions[action] && !since.IsZero() && e.survey.Now.Sub(since.Time) >= unheededAfter
	})
	timedOut := slices.ContainsFunc(decided.Plan.Verdicts, func(v gate.Verdict) bool {
		return v.Repair.Requested && v.Repair.State == gate.RepairExhausted
	})
	if old || timedOut {
		return unheeded{Problem, "nobody acts on the request to " + cluster.Verb(action), fix}
	}
	noun := map[v1alpha1.TaskAction]string{v1alpha1.TaskActionReboot: "reboot", v1alpha1.TaskActionReplace: "replacement"}
	return unheeded{Warning, "a " + noun[action] + " is requested, and has not begun, for", "if it lasts, " + fix}
}

// remediatorFix goes by who manages the node, and by what the cluster has installed.
func remediatorFix(node *corev1.Node, action v1alpha1.TaskAction, hasMedik8s bool) string {
	condition, replaces := string(marks.RequestConditions[action])+"=True", action == v1alpha1.TaskActionReplace
	switch {
	case replaces && task.ClaimOf(node) != nil:
		return "look at the node's NodeClaim, which the controller deletes, and at Karpenter's logs"
	case replaces && node.Annotations["cluster.x-k8s.io/machine"] != "":
		return "give Cluster API a MachineHealthCheck for the condition " + condition + " (recipe repair-cluster-api)"
	case hasMedik8s:
		return "medik8s is installed: have a NodeHealthCheck act on the condition " + condition +
			", and check that its minHealthy or maxUnhealthy allows that (recipe repair-medik8s)"
	case replaces:
		return "have Cluster API's MachineHealthCheck or medik8s' Node Healthcheck Operator act on the condition " +
			condition + ", or replace the nodes by hand"
	}
	return "install medik8s' Node Healthcheck Operator and Self Node Remediation for the condition " + condition +
		" (recipe repair-medik8s), or kured with a DaemonSet that acts on the label " + v1alpha1.RebootRequestedLabel +
		" (recipe repair-kured)"
}

// missedReboots names the nodes whose reboot has timed out since the last that worked. Such a request is withdrawn,
// so only its task tells.
func (e *exam) missedReboots(ctx context.Context) (nodes []string) {
	if !slices.ContainsFunc(e.survey.Compiled, func(rule *gate.Rule) bool { return rule.Spec.Repair != nil }) {
		return nil
	}
	var reboots []*task.Task
	err := e.client.EachCachedTask(ctx, fields.Set{"spec.action": string(v1alpha1.TaskActionReboot)},
		func(t *task.Task) { reboots = append(reboots, t) })
	if err != nil && !errors.Is(err, cluster.ErrNoTaskCRD) {
		e.report.Miss("could not see whether earlier reboots have happened: %v", err)
	}
	slices.SortFunc(reboots, func(a, b *task.Task) int { return task.EndedAt(a).Compare(task.EndedAt(b)) })
	for _, t := range reboots {
		if t.Status.Phase == v1alpha1.TaskSucceeded {
			nodes = nil
		} else if t.Status.Reason == v1alpha1.TaskTimedOut {
			nodes = append(nodes, t.Spec.Node)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(nodes)))
}
