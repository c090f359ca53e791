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
}

func (m *Model) rest(unwritable string) rest {
	s := rest{view: m.viewAt(apiserver.Horizon{Decided: time.Now()}), rules: map[types.UID]rule{}}
	s.atRest, s.unwritable = true, unwritable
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
	r := m.rest(unwritable)
	for _, n := range r.cluster {
		if err := cmp.Or(r.checkLeftovers(n), r.checkRequestStands(n), r.checkEvaluation(n)); err != nil {
			return fmt.Errorf("%s: %w", n.Name, err)
		}
	}
	if err := r.checkPodsLeft(); err != nil {
		return err
	}
	for _, each := range r.rules {
		if err := r.checkRule(each); err != nil {
			return fmt.Errorf("rule %s: %w", each.Name, err)
		}
	}
	return nil
}

// checkLeftovers looks for what no rule wants any more.
func (s rest) checkLeftovers(n *node) error {
	overdue := false
	for uid, e := range n.record {
		r, exists := s.rules[uid]
		switch {
		case !exists || r.DeletionTimestamp != nil:
			return fmt.Errorf("the record still has the deleted rule %s", uid)
		case n.holds(uid) && !r.enforces(n):
			return fmt.Errorf("rule %s holds the node, but does not select it or is a dry run", r.Name)
		}
		overdue = overdue || e.Overdue
	}
	for key := range n.Annotations {
		uid, isMarker := strings.CutPrefix(key, v1alpha1.CompletionMarkerPrefix)
		if _, exists := s.rules[types.UID(uid)]; isMarker && !exists {
			return fmt.Errorf("the marker of the deleted rule %s is still there", uid)
		}
	}
	if value, exists := n.Annotations[v1alpha1.RecheckAnnotation]; exists {
		return fmt.Errorf("the recheck of %q has not been acted on", value)
	}
	if labelled := n.Labels[v1alpha1.OverdueLabel] == "true"; labelled != overdue {
		return fmt.Errorf("the overdue label is %t, and the record says %t", labelled, overdue)
	}
	return nil
}

// census counts a rule's nodes.
type census struct {
	selected, held int
	usage          usage
	// waiting has the failing nodes in service that are not held.
	waiting []*node
}

func (s rest) checkRule(r rule) error {
	var c census
	for _, n := range s.cluster {
		if !r.selects(n) {
			continue
		}
		c.selected++
		if !r.enforces(n) {
			continue
		}
		if !r.joining(n, s.now) {
			c.usage.inService++
		}
		if err := s.checkNode(r, n, &c); err != nil {
			return fmt.Errorf("%s: %w", n.Name, err)
		}
	}
	if s.unwritable != "" {
		c.usage.addHold(true) // That node may have a place.
	}
	for _, n := range c.waiting {
		if c.usage.hasRoom(s.lowestLimit(r, n, c.usage.inService), n) {
			return fmt.Errorf("%s fails, and is not held", n.Name)
		}
	}
	if s.unwritable != "" {
		return nil
	}
	return checkStatus(r, c)
}

func (s rest) checkNode(r rule, n *node, c *census) error {
	held, found, joining := n.holds(r.UID), s.judge(r, n), r.joining(n, s.now)
	switch {
	case r.rearms(n):
		return errors.New("its reboot has not been noticed")
	case n.has(r.taint()) && len(n.owners(r.taint())) == 0:
		return errors.New("the taint on it has been neither adopted nor lifted")
	case held:
		c.held++
		if !joining && !n.record[r.UID].Exempt {
			c.usage.addHold(n.schedulable())
		}
		return cmp.Or(s.checkHeld(r, n, found), s.checkHasPlace(r, n), s.checkRunsGoOn(r, n), s.checkRequested(r, n))
	case r.bypassed(n, s.now) || r.spent(n):
	case found == pass && r.bootstrapOnly():
		return errors.New("it passes, and has no completion marker")
	case joining && !found.may(pass):
		return errors.New("it is joining and does not pass, and is not held")
	case found == fail:
		c.waiting = append(c.waiting, n)
	}
	return nil
}

func (s rest) checkHeld(r rule, n *node, found outcomes) error {
	switch overdue := r.overdue(n, s.now); {
	case found == pass:
		return errors.New("it passes, and is still held")
	case r.bypassed(n, s.now):
		return errors.New("it is bypassed, and is still held")
	case r.releasedByDeadline(n, s.now):
		return errors.New("its deadline has passed, and it is still held")
	case overdue != n.record[r.UID].Overdue:
		return fmt.Errorf("the record says that overdue is %t", !overdue)
	}
	return nil
}

func checkStatus(r rule, c census) error {
	counts := cmp.Or(r.Status.Nodes, &v1alpha1.NodeCounts{})
	limited := slices.ContainsFunc(c.waiting, (*node).schedulable)
	ready := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionReady)
	switch {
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
	case int(counts.Held) != c.held:
		return fmt.Errorf("its status counts %d held nodes, not %d", counts.Held, c.held)
	case limited && !meta.IsStatusConditionTrue(r.Status.Conditions, v1alpha1.ConditionLimited):
		return errors.New("a limit keeps a node waiting, and the rule is not Limited")
	}
	return nil
}
