package model

import (
	"errors"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// The least size of the default limit, for a hold that evicts or does not end by itself, and for any other.
const leastForLasting, leastForOthers = 1, 5

func (r rule) evicts() bool { return r.Spec.Taint.Effect == corev1.TaintEffectNoExecute }

// limitsAll says that every hold of a node in service takes a place.
func (r rule) limitsAll() bool { return r.Spec.MaxHeld != nil || r.evicts() }

func limitedCheck(check v1alpha1.Check) bool { return check.DaemonSets != nil || check.Test != nil }

// judgePlain is judge for the requirements that have no limit of their own.
func (v view) judgePlain(r rule, n *node) outcomes {
	return v.judgeRequirements(r, n, func(check v1alpha1.Check) bool { return !limitedCheck(check) })
}

// provable is false if no node has ever had the conditions that the rule asks for.
func (v view) provable(r rule) bool {
	for _, n := range v.nodes {
		if r.selects(n) && r.statusMet(n) {
			return true
		}
	}
	return false
}

// proven says that a node meets the rule's requirements now. One that did earlier may have gone unseen.
func (s rest) proven(r rule) bool {
	return slices.ContainsFunc(s.cluster, func(n *node) bool { return r.selects(n) && s.judge(r, n) == pass })
}

// highestLimit returns the most generous limit under which the manager may hold a node.
func (v view) highestLimit(r rule, n *node, inService int) int {
	plainFails := v.judgePlain(r, n).may(fail)
	lacksPod := slices.ContainsFunc(r.Spec.Checks, func(c v1alpha1.Check) bool { return c.DaemonSets != nil })
	switch {
	case r.limitsAll():
	case plainFails && v.provable(r):
		return math.MaxInt32
	case (plainFails || lacksPod) && !r.quarantines(n):
		return r.limit(inService, leastForOthers)
	}
	return r.limit(inService, leastForLasting)
}

// lowestLimit returns the strictest limit under which the manager may leave a failing node untainted.
func (s rest) lowestLimit(r rule, n *node, inService int) int {
	switch {
	case r.limitsAll():
	case s.judgePlain(r, n) == fail && s.proven(r):
		return math.MaxInt32
	case !r.quarantines(n) && !n.record[r.UID].awaitsTest():
		return r.limit(inService, leastForOthers)
	}
	return r.limit(inService, leastForLasting)
}

// surelyTakesPlace is for a node that the rule holds in service.
func (v view) surelyTakesPlace(r rule, n *node) bool {
	if r.limitsAll() {
		return true
	}
	recordsExemptions := r.Spec.Quarantine != nil || r.quarantines(n) || slices.ContainsFunc(r.Spec.Checks, limitedCheck)
	return !n.record[r.UID].Exempt && (recordsExemptions || !v.provable(r))
}

// mayExempt: only a requirement with no limit of its own, of a rule that some node has met, holds without a place.
func (w write) mayExempt(r rule) bool {
	return !r.limitsAll() && w.judgePlain(r, w.before).may(fail) && w.provable(r)
}

// mayGiveUp says that a node was held without a place, and that the cause of that may be gone.
func (w write) mayGiveUp(r rule) bool {
	n := w.before
	return n.record[r.UID].Exempt && !r.limitsAll() && w.judgePlain(r, n).may(pass) && !r.testFailed(n)
}

// checkPlaceTaken: a hold that had no place gets one only within the limit.
func (w write) checkPlaceTaken() error {
	for _, r := range w.rules {
		is := w.after.record[r.UID]
		takes := w.before.record[r.UID].Exempt && w.after.holds(r.UID) && !is.Exempt && !is.Joining
		if !takes || r.some(rule.limitsAll) {
			continue
		}
		w.Checked["holds that came to need a place"]++
		if !r.some(w.hasRoom) && !w.twoMayLead() {
			return fmt.Errorf("rule %s gave the node a place past its default limit", r.Name)
		}
	}
	return nil
}

// checkHasPlace: a node that passes all but its quarantine is not held without a place.
func (s rest) checkHasPlace(r rule, n *node) error {
	all := func(check v1alpha1.Check) bool { return check.Test == nil }
	if n.record[r.UID].Exempt && !n.record[r.UID].awaitsTest() && s.judgeRequirements(r, n, all) == pass {
		return errors.New("only its quarantine is left, and it is held without a place")
	}
	return nil
}
