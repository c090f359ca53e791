package model

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// rest is the cluster as it is, to compare with what it should be once the manager has nothing left to do.
type rest struct {
	view
	rules map[types.UID]rule
	// unwritable is a node of which nothing is expected, as the manager cannot write it.
	unwritable string
	cluster    []*node
	// found has, by node, the rulings that leave it as it is.
	found map[types.UID]findings
}

func (m *Model) rest(unwritable string) rest {
	s := rest{
		view: m.viewAt(apiserver.Horizon{Decided: time.Now()}), unwritable: unwritable,
		rules: map[types.UID]rule{}, found: map[types.UID]findings{},
	}
	s.atRest = true
	for _, object := range m.store.List(apiserver.Nodes) {
		if object.GetName() != unwritable {
			s.cluster = append(s.cluster, m.node(object))
		}
	}
	for _, object := range m.store.List(apiserver.Rules) {
		s.rules[object.GetUID()] = rule{object.(*v1alpha1.NodeReadinessRule)}
	}
	return s
}

// AtRest returns the first way in which the cluster differs from where the manager must bring it, if any.
// With the name of a node that cannot be written, it checks only that the other nodes do not suffer for that.
func (m *Model) AtRest(unwritable string) error {
	s := m.rest(unwritable)
	for _, n := range s.cluster {
		var err error
		if s.found[n.UID], err = s.hear(n, "").explain(n); err == nil {
			err = cmp.Or(s.checkLeftovers(n), s.checkRequestStands(n), s.checkEvaluation(n))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", n.Name, err)
		}
	}
	if err := cmp.Or(s.checkPodsLeft(), s.checkTasksLeft()); err != nil {
		return err
	}
	for _, r := range s.rules {
		if err := s.checkRule(r); err != nil {
			return fmt.Errorf("rule %s: %w", r.Name, err)
		}
	}
	return nil
}

// Learn is called when the manager has long had nothing in its way, and what it returns a few seconds later. A
// standing that called for a write at both times, on a node that got none, is not the manager's.
func (m *Model) Learn() func() {
	first := m.rest("")
	for _, n := range first.cluster {
		first.found[n.UID], _ = first.hear(n, "").explain(n)
	}
	return func() {
		s := m.rest("")
		for _, n := range s.cluster {
			found, _ := s.hear(n, "").explain(n)
			if found == nil || first.found[n.UID] == nil || n.writtenSince(first.now) {
				continue
			}
			for _, o := range found {
				o.all = append(o.all, first.found[n.UID].of(o.rule.UID).all...)
			}
			n.keep(found)
		}
	}
}

// checkLeftovers looks for what no rule wants any more.
func (s rest) checkLeftovers(n *node) error {
	for key := range n.Annotations {
		uid, isMarker := strings.CutPrefix(key, v1alpha1.CompletionMarkerPrefix)
		if _, exists := s.rules[types.UID(uid)]; isMarker && !exists {
			return fmt.Errorf("the marker of the deleted rule %s is still there", uid)
		}
	}
	if value, exists := n.Annotations[v1alpha1.RecheckAnnotation]; exists {
		return fmt.Errorf("the recheck of %q has not been acted on", value)
	}
	return nil
}

// passing returns the rules under which a node, which may be nil, surely is in service, passes and has no taint.
func (s rest) passing(n *node) (rules []rule) {
	calm := func(s standing) bool { return !s.phase.joining() && !s.awaitsTest() && !s.quarantined }
	for _, r := range s.rules {
		untainted := n != nil && r.enforces(n) && !n.has(r.taint())
		if untainted && n.under(r.UID).every(calm) && s.requirements(r, n, nil) == pass {
			rules = append(rules, r)
		}
	}
	return rules
}

// census counts a rule's nodes.
type census struct {
	selected, surelyHeld, perhapsHeld int
	// usage has the nodes that surely are in service, and the holds that may take a place.
	usage usage
	// waiting has the nodes in service that surely fail, and are not held.
	waiting []*node
}

func (s rest) checkRule(r rule) error {
	var c census
	for _, n := range s.cluster {
		o := s.found[n.UID].of(r.UID)
		switch {
		case !r.selects(n):
			continue
		case o.every(func(o option) bool { return s.stalled(n, o) }):
			return fmt.Errorf("%s: its test is due, and has no pod", n.Name)
		case o.every(func(o option) bool { return s.lacksRequest(n, o) }):
			return fmt.Errorf("%s: it is overdue and has never passed, and no replacement is requested", n.Name)
		}
		s.count(&c, n, o)
	}
	if s.unwritable != "" {
		c.usage.addHold(true) // That node may have a place.
	}
	for _, n := range c.waiting {
		hasRoom := func(o option) bool { return c.usage.hasRoom(s.lowestLimit(o, c.usage.inService), n) }
		if s.found[n.UID].of(r.UID).every(hasRoom) {
			return fmt.Errorf("%s fails, and is not held", n.Name)
		}
	}
	if s.unwritable != "" {
		return nil
	}
	return checkStatus(r, c)
}

func (s rest) count(c *census, n *node, o *options) {
	c.selected++
	holds := func(o option) bool { return o.holds }
	if o.every(holds) {
		c.surelyHeld++
	}
	if o.some(holds) {
		c.perhapsHeld++
	}
	if o.every(func(o option) bool { return !o.phase.joining() }) {
		c.usage.inService++
	}
	if o.some(s.mayTakePlace) {
		c.usage.addHold(n.schedulable())
	}
	if o.every(func(o option) bool { return o.waits }) {
		c.waiting = append(c.waiting, n)
	}
}

func checkStatus(r rule, c census) error {
	counts := cmp.Or(r.Status.Nodes, &v1alpha1.NodeCounts{})
	limited := slices.ContainsFunc(c.waiting, (*node).schedulable)
	ready := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionReady)
	switch held := int(counts.Held); {
	case r.DeletionTimestamp != nil:
		return errors.New("it is deleted, and still has its finalizer")
	case !slices.Contains(r.Finalizers, v1alpha1.Finalizer):
		return errors.New("it has no finalizer")
	case r.Status.ObservedGeneration != r.Generation || ready == nil:
		return fmt.Errorf("its status is of generation %d, not %d", r.Status.ObservedGeneration, r.Generation)
	case strings.HasPrefix(ready.Reason, "Watch") || ready.Reason == v1alpha1.ReasonNodesFailing:
		return fmt.Errorf("it still reports %s: %s", ready.Reason, ready.Message)
	case int(counts.Matched) != c.selected:
		return fmt.Errorf("its status counts %d nodes, not %d", counts.Matched, c.selected)
	case r.Spec.DryRun:
	case held < c.surelyHeld || held > c.perhapsHeld:
		return fmt.Errorf("its status counts %d held nodes, not %d to %d", held, c.surelyHeld, c.perhapsHeld)
	case limited && !meta.IsStatusConditionTrue(r.Status.Conditions, v1alpha1.ConditionLimited):
		return errors.New("a limit keeps a node waiting, and the rule is not Limited")
	}
	return nil
}
