package model

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// WorkloadNamespace has the pods that tolerate nothing, and that a replacement would destroy.
const WorkloadNamespace = "work"

func (n *node) requested() bool {
	return n.condition(v1alpha1.NodeConditionReplacementRequested) != nil
}

func with(set map[types.UID]bool, uid types.UID) map[types.UID]bool {
	extended := map[types.UID]bool{uid: true}
	maps.Copy(extended, set)
	return extended
}

// noteService remembers which rules let the node take work, and which of them get a replacement back for that.
func (w write) noteService() {
	for _, r := range w.rules {
		was, is := w.before.record[r.UID], w.after.record[r.UID]
		completes := w.after.complete(r.UID) && !w.before.complete(r.UID)
		passes := completes || is.Passed && !was.Passed || was.Joining && !is.Joining && r.some(w.mayPass)
		if passes && (!w.before.passed[r.UID] || w.before.tampered) {
			w.stored.passed = with(w.stored.passed, r.UID)
			w.credit[r.UID]++
		}
		// A node that the rule has left is like one that it has never met: only pods can tell that it has served.
		opens := w.before.holds(r.UID) && !w.after.has(r.taint())
		if passes || opens && r.every(func(r rule) bool { return r.selects(w.before) }) {
			w.stored.served = with(w.stored.served, r.UID)
		}
	}
}

// hasServed is by what the model has seen. Where the record was tampered with, only pods can tell the manager.
func (r rule) hasServed(n *node) bool {
	return n.CreationTimestamp.Before(&r.CreationTimestamp) || n.served[r.UID] && !n.tampered
}

func (m *Model) hasWorkload(n *node) bool {
	return slices.ContainsFunc(m.store.List(apiserver.Pods), func(pod apiserver.Object) bool {
		return pod.GetNamespace() == WorkloadNamespace && pod.(*corev1.Pod).Spec.NodeName == n.Name
	})
}

// atFault is judge, but a test that is only waiting or running does not fail.
func (v view) atFault(r rule, n *node) outcomes {
	if r.testFailed(n) {
		return fail
	}
	return v.judgeWithoutTests(r, n)
}

// checkRequest: no node that has served is ever replaced, and each request is paid for from the budget.
func (w write) checkRequest() error {
	n := w.before
	if n.requested() || !w.after.requested() {
		return nil
	}
	w.Checked["replacements"]++
	if w.hasWorkload(n) {
		return errors.New("a replacement was requested, but the node runs a workload")
	}
	v := w.unhurried()
	v.Decided = v.Decided.Add(-slowWork)
	err := errors.New("a replacement was requested, but no rule has cause to")
	for _, r := range v.ruleVersions() {
		switch {
		case !r.some(func(r rule) bool { return v.mayReplace(r, n) }):
		case r.hasServed(n):
			err = fmt.Errorf("rule %s requested a replacement, but the node has served", r.Name)
		case !r.charged(n):
			err = fmt.Errorf("rule %s requested a replacement, but its budget does not list the node", r.Name)
		default:
			return nil
		}
	}
	return err
}

func (v view) mayReplace(r rule, n *node) bool {
	// The test's last pod may have ended, and the record not say so yet.
	ended := slices.ContainsFunc(r.tests(), func(check v1alpha1.Check) bool {
		return v.podWas(r, check.Name, n, corev1.PodFailed)
	})
	late := r.overdue(n, v.now) && v.atFault(r, n).may(fail)
	return r.replaces() && r.enforces(n) && n.holds(r.UID) && !r.bypassed(n, v.now) && (late || ended)
}

// checkClaimDeleted: a NodeClaim goes only with a request for its own node.
func (v view) checkClaimDeleted(claim apiserver.Object) error {
	v.Checked["NodeClaims deleted"]++
	stands := func(n *node) bool {
		return n.requested() && len(n.OwnerReferences) > 0 && n.OwnerReferences[0].UID == claim.GetUID()
	}
	if !v.unhurried().someNode(stands) {
		return fmt.Errorf("NodeClaim %s was deleted, but its node has no request", claim.GetName())
	}
	return nil
}

// checkRequestStands: a request that no rule makes any more is taken back.
func (s rest) checkRequestStands(n *node) error {
	if !n.requested() || n.DeletionTimestamp != nil {
		return nil
	}
	for _, r := range s.rules {
		if r.replaces() && r.enforces(n) && r.overdue(n, s.now) {
			return nil
		}
	}
	return errors.New("it has a request for a replacement that no rule makes")
}

// checkRequested: a node that has only ever failed is replaced, while the budget lasts.
func (s rest) checkRequested(r rule, n *node) error {
	e := n.record[r.UID]
	unused := e.Joining && !e.Opened && (e.RebootedAt.IsZero() || e.NeverPassed) && !s.hasWorkload(n)
	if !r.replaces() || !unused || !e.Overdue || !n.schedulable() || r.testFailed(n) || s.atFault(r, n) != fail {
		return nil
	}
	if !n.requested() && r.budget().Used < *r.Spec.Deadline.MaxReplacements {
		return errors.New("it is overdue and has never passed, and no replacement is requested")
	}
	return nil
}
