package model

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// noteQuarantine begins one that the node may have earned, or that a rule which is leaving hands on.
func (d *decision) noteQuarantine() {
	if d.quarantined || d.atRest && !d.r.enforces(d.n) {
		return
	}
	inherits := d.anyOther(func(other versions, s standing) outcomes {
		return passIf(s.quarantined).and(d.stays(other).not()).and(passIf(s.holds) | pass)
	})
	if d.complete || !d.r.enforces(d.n) {
		inherits = fail
	}
	d.quarantined = d.is(inherits) || !d.atRest && d.mayHaveEarnedQuarantine() && d.maybe()
}

// mayHaveEarnedQuarantine: enough has gone wrong that is the node's fault, and the last of it since it last passed.
// The manager may see a failure late, or remember one that it could not write, so the window is not checked.
func (d *decision) mayHaveEarnedQuarantine() bool {
	var enough []int32
	for _, version := range d.ruleHistory[d.r.UID] {
		if version.Spec.Quarantine != nil {
			enough = append(enough, version.Spec.Quarantine.Failures)
		}
	}
	restored := d.store.RestoredAt()
	switch {
	case len(enough) == 0:
		return false
	case restored.After(d.passedAt) && restored.After(d.forgotAt) && restored.After(d.n.CreationTimestamp.Time):
		return true
	case d.phase.joining():
		return false
	}
	failures, recent := int32(0), false
	for _, s := range d.setbacks(d.r) {
		if s.harm == blamed && !s.at.Before(d.forgotAt) {
			failures++
			recent = recent || !s.at.Before(d.passedAt)
		}
	}
	return recent && (failures >= slices.Min(enough) || restored.After(d.forgotAt))
}

// blames says that the node would fail even if each condition that is Unknown were met.
func (r rule) blames(n *node) bool {
	excused := func(want v1alpha1.ConditionRequirement) bool {
		return n.hasStatus(want) || n.status(want) == corev1.ConditionUnknown
	}
	blamed := len(slices.DeleteFunc(slices.Clone(r.Spec.Conditions), excused))
	return blamed > 0 && (r.Spec.ConditionPolicy != v1alpha1.ConditionPolicyAnyOf || blamed == len(r.Spec.Conditions))
}

// ExpectQuarantine is called at rest, before one of a node's conditions turns bad several times, each time for long
// enough to be seen. It returns a check for the last of those: each rule for which they are enough has quarantined it.
func (m *Model) ExpectQuarantine(name string, failures int32) func() error {
	before := m.node(m.store.Get(apiserver.Nodes, name))
	counting := slices.DeleteFunc(m.rest("").passing(before), func(r rule) bool {
		_, selectsOverdue := r.Spec.NodeSelector.MatchLabels[v1alpha1.OverdueLabel]
		enough := r.Spec.Quarantine != nil && r.Spec.Quarantine.Failures <= failures
		return !enough || !before.schedulable() || selectsOverdue || r.test() != nil
	})
	return func() error {
		n := m.node(m.store.Get(apiserver.Nodes, name))
		for _, r := range counting {
			if n == nil || n.UID != before.UID || !r.blames(n) {
				continue
			}
			m.Checked["quarantines"]++
			quarantined := slices.DeleteFunc(slices.Clone(n.under(r.UID)), func(s standing) bool { return !s.quarantined })
			if len(quarantined) == 0 {
				return fmt.Errorf("rule %s has not quarantined %s after %d failures", r.Name, name, failures)
			}
			n.narrow(r.UID, quarantined)
		}
		return nil
	}
}
