package model

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// checkForeign: a write loses and changes nothing that belongs to others.
func (w write) checkForeign() error {
	for _, was := range w.before.Spec.Taints {
		t := taint{was.Key, was.Effect}
		kept := slices.ContainsFunc(w.after.Spec.Taints, func(is corev1.Taint) bool {
			return is.MatchTaint(&was) && is.Value == was.Value && is.TimeAdded.Equal(was.TimeAdded)
		})
		if !kept && (w.after.has(t) || !w.claimed(t)) {
			return fmt.Errorf("the foreign taint %s was lost or changed", t)
		}
	}
	if !reflect.DeepEqual(foreign(w.before), foreign(w.after)) {
		return errors.New("foreign labels, annotations or conditions were changed")
	}
	return nil
}

// claimed says whether a rule owns a taint, or may adopt it.
func (w write) claimed(t taint) bool {
	return len(w.before.owners(t)) > 0 || slices.ContainsFunc(w.rules, func(r versions) bool {
		return r.taint() == t && r.some(func(r rule) bool { return !r.Spec.DryRun && r.selects(w.before) })
	})
}

func foreign(n *node) map[string]string {
	values := map[string]string{}
	maps.Copy(values, n.Labels)
	maps.Copy(values, n.Annotations)
	for _, condition := range n.Status.Conditions {
		values[string(condition.Type)] = string(condition.Status)
	}
	maps.DeleteFunc(values, func(key, _ string) bool {
		return strings.HasPrefix(key, v1alpha1.TaintPrefix) && key != v1alpha1.BypassAnnotation
	})
	return values
}

func (w write) checkTaints() error {
	for _, on := range slices.Concat(w.before.Spec.Taints, w.after.Spec.Taints) {
		var err error
		switch t := (taint{on.Key, on.Effect}); {
		case !w.after.has(t):
			err = w.checkRelease(t)
		case !w.before.has(t):
			err = w.checkHold(t)
		case len(w.before.owners(t)) > 0 && len(w.after.owners(t)) == 0:
			err = fmt.Errorf("the taint %s was left behind with no owner", t)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkRelease: no failing node loses its taint.
func (w write) checkRelease(t taint) error {
	w.Checked["releases"]++
	for _, r := range w.rules {
		// Not knowing of a rule is no excuse where the record names it.
		owns := w.before.record[r.UID].Taint == t
		if r.taint() == t && !r.deleted && (owns || !r.created) && r.every(w.mustKeep) {
			return fmt.Errorf("the taint %s was lifted, but rule %s must hold the node", t, r.Name)
		}
	}
	return nil
}

func (w write) mustKeep(r rule) bool {
	n := w.before
	switch {
	case !r.enforces(n), r.bypassed(n, w.Decided), r.releasedByDeadline(n, w.now), w.mayGiveUp(r):
		return false
	case w.judge(r, n).may(pass):
		return w.tooSoonToRelease(r)
	}
	return n.holds(r.UID) || w.adopts(r) || r.joining(n, w.now) && !r.spent(n)
}

// adopts says that a rule must take over the taint: it has no owner, or all its owners are leaving.
func (w write) adopts(r rule) bool {
	stays := func(owner types.UID) bool {
		return r.spent(w.before) || w.versionsOf(owner).some(func(owner rule) bool {
			return owner.enforces(w.before)
		})
	}
	return !slices.ContainsFunc(w.before.owners(r.taint()), stays)
}

// versionsOf returns no versions for a rule that is long gone.
func (w write) versionsOf(uid types.UID) versions {
	for _, r := range w.rules {
		if r.UID == uid {
			return r
		}
	}
	return versions{}
}

// checkHold: a node is tainted only for a cause, and within the limit.
func (w write) checkHold(t taint) error {
	w.Checked["holds"]++
	owners := w.after.owners(t)
	owners = slices.DeleteFunc(owners, func(uid types.UID) bool { return !w.versionsOf(uid).some(w.mayHold) })
	if len(owners) == 0 {
		return fmt.Errorf("the taint %s was added, but no rule has cause to hold the node", t)
	}
	for _, uid := range owners {
		r := w.versionsOf(uid)
		if w.after.record[uid].Joining {
			continue
		}
		if err := w.checkLimit(r); err != nil {
			return err
		}
	}
	return nil
}

func (w write) mayHold(r rule) bool {
	n, cause := w.before, fail
	if r.joining(n, w.Decided) {
		cause |= unknown
	}
	fails := w.judge(r, n).may(cause) && !w.tooSoonToHold(r) || w.after.record[r.UID].quarantined()
	return fails && r.enforces(n) && !r.bypassed(n, w.now) && !r.spent(n)
}
