package model

import (
	"slices"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// noteFeatures counts the writes that use a feature with no invariant of its own, to show that scenarios reach it.
func (w write) noteFeatures() {
	hasDaemonSets := func(check v1alpha1.Check) bool { return check.DaemonSets != nil }
	for _, r := range w.rules {
		holdChanges := w.before.holds(r.UID) != w.after.holds(r.UID)
		limited := r.Spec.MaxHeld != nil && !w.after.record[r.UID].Joining
		for feature, used := range map[string]bool{
			"rechecks":                            r.rechecks(w.before) && r.enforces(w.before),
			"reboots":                             r.rearms(w.before) && !r.rearms(w.after),
			"holds and releases under daemonSets": holdChanges && slices.ContainsFunc(r.Spec.Checks, hasDaemonSets),
			"unschedulable nodes under maxHeld":   holdChanges && limited && !w.before.schedulable(),
		} {
			if used {
				w.Checked[feature]++
			}
		}
	}
}
