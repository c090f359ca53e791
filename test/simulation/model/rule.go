package model

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// joiningAge is how young a node must be for a rule to take it for joining.
const joiningAge = 10 * time.Minute

// rule is one version of a rule.
type rule struct{ *v1alpha1.NodeReadinessRule }

func (r rule) taint() taint { return taint{r.Spec.Taint.Key, r.Spec.Taint.Effect} }

func (r rule) bootstrapOnly() bool {
	return r.Spec.EnforcementMode == v1alpha1.EnforcementModeBootstrapOnly
}

func (r rule) replaces() bool {
	return r.Spec.Deadline != nil && r.Spec.Deadline.Action == v1alpha1.DeadlineActionReplace
}

func (r rule) selects(n *node) bool { return matches(r.Spec.NodeSelector, n.Labels) }

func (r rule) enforces(n *node) bool {
	return r.DeletionTimestamp == nil && !r.Spec.DryRun && r.selects(n)
}

func (r rule) bypassed(n *node, at time.Time) bool {
	return slices.ContainsFunc([]map[string]string{r.Annotations, n.Annotations}, func(set map[string]string) bool {
		until, err := time.Parse(time.RFC3339, set[v1alpha1.BypassAnnotation])
		return err == nil && at.Before(until)
	})
}

// rearms says that the node has rebooted, and that the record does not show it yet.
func (r rule) rearms(n *node) bool {
	recorded := n.record[r.UID].BootID
	return r.Spec.RearmOnReboot && recorded != "" && recorded != n.Status.NodeInfo.BootID
}

func (r rule) rechecks(n *node) bool {
	named := n.recheck == v1alpha1.RecheckAll || slices.Contains(strings.Split(n.recheck, ","), r.Name)
	return named && !r.Spec.DryRun
}

// forgets says that the rule drops what it has concluded about the node.
func (r rule) forgets(n *node) bool { return r.rearms(n) || r.rechecks(n) }

// joining says whether a decision at that moment takes the node for joining.
func (r rule) joining(n *node, at time.Time) bool {
	e := n.record[r.UID]
	young := at.Sub(n.CreationTimestamp.Time) < joiningAge && !n.CreationTimestamp.Before(&r.CreationTimestamp)
	return r.rearms(n) || !n.complete(r.UID) && (e.Joining || young && !e.Passed)
}

// spent says that the rule is done with the node, and adds no taint.
func (r rule) spent(n *node) bool {
	return !r.forgets(n) && (n.complete(r.UID) || n.record[r.UID].Waived)
}

func (r rule) quarantines(n *node) bool { return !r.forgets(n) && n.record[r.UID].quarantined() }

// deadlineApplies leaves out the nodes that take no pods anyway, but for new ones, which are not Ready at first.
func (r rule) deadlineApplies(n *node, at time.Time) bool {
	return n.schedulable() || r.joining(n, at) && n.DeletionTimestamp == nil
}

// heldTooLong says that the rule has held the node for longer than its deadline.
func (r rule) heldTooLong(n *node, at time.Time) bool {
	e := n.record[r.UID]
	// A reboot before the node has passed does not start the deadline again.
	startsAgain := r.rechecks(n) || r.rearms(n) && !e.Joining && !e.awaitsTest()
	return r.Spec.Deadline != nil && n.holds(r.UID) && !startsAgain &&
		at.Sub(e.HeldSince) >= r.Spec.Deadline.After.Duration
}

// overdue says that the deadline has passed. A node that is overdue stays so when it is cordoned.
func (r rule) overdue(n *node, at time.Time) bool {
	late := r.heldTooLong(n, at) || r.replaces() && n.holds(r.UID) && r.testFailed(n)
	return late && (r.deadlineApplies(n, at) || n.record[r.UID].Overdue)
}

func (r rule) releasedByDeadline(n *node, at time.Time) bool {
	return r.overdue(n, at) && r.Spec.Deadline.Action == v1alpha1.DeadlineActionRelease
}

func matches(selector v1alpha1.LabelSelector, labels map[string]string) bool {
	for key, want := range selector.MatchLabels {
		if value, exists := labels[key]; !exists || value != string(want) {
			return false
		}
	}
	for _, term := range selector.MatchExpressions {
		value, met := labels[term.Key]
		if len(term.Values) > 0 {
			met = met && slices.Contains(term.Values, value)
		}
		wanted := term.Operator == metav1.LabelSelectorOpIn || term.Operator == metav1.LabelSelectorOpExists
		if met != wanted {
			return false
		}
	}
	return true
}
