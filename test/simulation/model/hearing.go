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

// hearing finds all that a right manager may decide about one version of a node, and compares that with what can
// be seen: the taints, the completion markers and the overdue label.
type hearing struct {
	view
	n *node
	// recheck is the value of the annotation, if the decision acts on it.
	recheck string
	rules   []versions
}

// option is a ruling, with the version of the rule that made it.
type option struct {
	ruling
	r rule
}

// options are one rule's. Forbidden says why some others are none.
type options struct {
	rule      versions
	all       []option
	forbidden []string
}

func (v view) hear(n *node, recheck string) *hearing {
	h := &hearing{view: v, n: n, recheck: recheck, rules: v.ruleVersions()}
	for _, uid := range slices.Sorted(maps.Keys(n.standings)) {
		gone := !slices.ContainsFunc(h.rules, func(r versions) bool { return r.UID == uid })
		if gone && n.under(uid).some(holding) {
			h.rules = append(h.rules, versions{rule: v.ruleHistory[uid][0].rule, deleted: true})
		}
	}
	return h
}

func (h *hearing) optionsOf(r versions) *options {
	o := &options{rule: r}
	for _, s := range h.n.under(r.UID) {
		if !h.n.has(r.taint()) {
			s.letGo()
		}
		start := ruling{s, verdict{complete: h.n.complete(r.UID)}}
		for _, version := range r.all {
			h.explore(o, version, start)
		}
		if r.deleted {
			o.add(option{ruling{verdict: verdict{lifts: s.holds}}, r.rule}, "")
		}
		// The manager may not know the rule yet, or not be sure that it is gone. After a refusal, it writes one
		// taint at a time.
		leaving := r.deleted || r.some(func(r rule) bool { return r.DeletionTimestamp != nil })
		if !h.atRest && (r.created || leaving || h.Refused) {
			o.add(option{start, r.rule}, "")
		}
	}
	return o
}

func (h *hearing) explore(o *options, r rule, start ruling) {
	c := &choices{}
	for more := true; more; more = c.advance() {
		d := decision{hearing: h, choices: c, ruling: start, r: r}
		d.decide()
		if h.atRest && start.phase == left && d.phase == unmet && d.young() == fail {
			d.phase = left // The two are the same for a node that is no longer young.
		}
		if h.atRest && d.forbidden == "" && (d.state != start.state || d.holds && d.heldSince != start.heldSince) {
			d.forbidden = fmt.Sprintf("%v must become %v", start.state, d.state)
		}
		o.add(option{d.ruling, r}, d.forbidden)
	}
}

func (o *options) add(next option, forbidden string) {
	if forbidden != "" {
		if !slices.Contains(o.forbidden, forbidden) {
			o.forbidden = append(o.forbidden, forbidden)
		}
		return
	}
	for i := range o.all {
		if known := &o.all[i]; known.state == next.state && known.verdict == next.verdict && known.r == next.r {
			known.widen(next.standing)
			return
		}
	}
	o.all = append(o.all, next)
}

func (o *options) some(is func(option) bool) bool { return slices.ContainsFunc(o.all, is) }

func (o *options) every(is func(option) bool) bool {
	return !o.some(func(one option) bool { return !is(one) })
}

func (o *options) standings() (all standings) {
	for _, one := range o.all {
		all = all.with(one.standing)
	}
	return all
}

// findings are the options of all rules.
type findings []*options

func (f findings) of(uid types.UID) *options {
	for _, o := range f {
		if o.rule.UID == uid {
			return o
		}
	}
	return &options{}
}

// explain returns the rulings that lead to what a write has made of the node, or at rest to the node as it is.
func (h *hearing) explain(after *node) (findings, error) {
	var found findings
	for _, r := range h.rules {
		found = append(found, h.optionsOf(r))
	}
	err := h.narrowAll(found, after)
	if err == nil {
		return found, nil
	}
	for _, o := range found {
		err = fmt.Errorf("%w\n\t%s stood as one of %v; ruled out: %q", err, o.rule.Name, h.n.under(o.rule.UID), o.forbidden)
	}
	return nil, err
}

func (h *hearing) narrowAll(found findings, after *node) error {
	overdue := after.Labels[v1alpha1.OverdueLabel] == "true"
	for _, o := range found {
		t, marked := o.rule.taint(), after.complete(o.rule.UID)
		for _, need := range []struct {
			met     func(option) bool
			failure string
		}{
			{func(option) bool { return true }, "has something left to do"},
			{func(o option) bool { return after.has(t) || !o.holds }, "must hold the node, which lacks the taint"},
			{func(o option) bool { return !marked || o.complete }, "has no cause for its completion marker"},
			{func(o option) bool { return marked || !o.complete }, "must have its completion marker on the node"},
			{func(o option) bool { return overdue || !o.overdue }, "must label the node as overdue"},
		} {
			if o.all = slices.DeleteFunc(o.all, func(o option) bool { return !need.met(o) }); len(o.all) == 0 {
				return fmt.Errorf("rule %s %s", o.rule.Name, need.failure)
			}
		}
	}
	if overdue && !found.needs(func(o option) bool { return o.overdue }) {
		return errors.New("it is labelled as overdue, and is so for no rule")
	}
	for _, on := range slices.Concat(h.n.Spec.Taints, after.Spec.Taints) {
		if err := h.narrowByTaint(found, taint{on.Key, on.Effect}, after); err != nil {
			return err
		}
	}
	return nil
}

func (h *hearing) narrowByTaint(found findings, t taint, after *node) error {
	found = slices.DeleteFunc(slices.Clone(found), func(o *options) bool { return o.rule.taint() != t })
	holds, lifts := func(o option) bool { return o.holds }, func(o option) bool { return o.lifts }
	mustLift := slices.ContainsFunc(found, func(o *options) bool {
		return o.every(func(o option) bool { return o.lifts || o.holds })
	})
	switch {
	case !after.has(t) && !found.needs(lifts):
		return fmt.Errorf("the taint %s was lifted, and is no rule's to lift", t)
	case !h.n.has(t) && !found.needs(holds):
		return fmt.Errorf("the taint %s was added, but no rule has cause to hold the node", t)
	case after.has(t) && mustLift && !found.needs(holds):
		return fmt.Errorf("the taint %s is still there, but no rule has cause to hold the node", t)
	}
	return nil
}

// needs says whether some rule may do a thing that one must have done. If only one may, it has.
func (f findings) needs(does func(option) bool) bool {
	able := slices.DeleteFunc(slices.Clone(f), func(o *options) bool { return !o.some(does) })
	if len(able) == 1 {
		able[0].all = slices.DeleteFunc(able[0].all, func(o option) bool { return !does(o) })
	}
	return len(able) > 0
}

// checkForeign: a write changes nothing that belongs to others.
func checkForeign(before, after *node) error {
	for _, was := range before.Spec.Taints {
		changed := func(is corev1.Taint) bool {
			return is.MatchTaint(&was) && (is.Value != was.Value || !is.TimeAdded.Equal(was.TimeAdded))
		}
		if slices.ContainsFunc(after.Spec.Taints, changed) {
			return fmt.Errorf("the taint %s was changed", was.ToString())
		}
	}
	if !reflect.DeepEqual(foreign(before), foreign(after)) {
		return errors.New("foreign labels, annotations or conditions were changed")
	}
	return nil
}

func foreign(n *node) map[string]string {
	values := map[string]string{}
	maps.Copy(values, n.Labels)
	maps.Copy(values, n.Annotations)
	for _, condition := range n.Status.Conditions {
		values[string(condition.Type)] = string(condition.Status)
	}
	maps.DeleteFunc(values, func(key, _ string) bool {
		byPeople := key == v1alpha1.BypassAnnotation || key == v1alpha1.DoNotRepairAnnotation
		return strings.HasPrefix(key, v1alpha1.TaintPrefix) && !byPeople
	})
	return values
}
