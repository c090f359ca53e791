// Package facts answers the checks that look at objects other than the node: pods,
// DaemonSets, CSINodes and ResourceSlices. It watches only what rules need, for only
// as long as they need it, and keeps only the fields that it reads.
package facts

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// Listener hears what must be decided again.
type Listener interface {
	// NodeFactsChanged follows a change that concerns one node.
	NodeFactsChanged(node string)
	// RuleFactsChanged follows a change that concerns all nodes of these rules.
	RuleFactsChanged(rules []types.UID)
}

// Store is a gate.Observer.
type Store struct {
	client kubernetes.Interface
	// listener is nil in a store that only reads once. Such a store may have a node, to read no more than that node's facts.
	listener Listener
	node     string

	mu         sync.RWMutex
	rules      []*gate.Rule
	start      func(source)
	daemonSets feeds[types.NamespacedName, daemonSet]
	pods       feeds[podQuery, pod]
	csiNodes   feeds[struct{}, csiNode]
	slices     feeds[string, resourceSlice]
	// podQueries has the query of each daemonSet and pods check that can have one yet.
	podQueries map[checkID]podQuery
}

// checkID has the generation, so that an edited check is never answered from its former pods.
type checkID struct {
	rule       types.UID
	generation int64
	check      string
}

func idOf(rule *gate.Rule, check v1alpha1.Check) checkID {
	return checkID{rule.UID, rule.Generation, check.Name}
}

// Watch returns a store that follows what the rules given to Track need, until the context ends.
func Watch(ctx context.Context, client kubernetes.Interface, listener Listener) *Store {
	return &Store{client: client, listener: listener, start: func(s source) { s.watch(ctx) }}
}

// Read lists once what the rules need; with a node's name, only for that node. What
// cannot be read is unknown, and shows in Problems.
func Read(ctx context.Context, client kubernetes.Interface, rules []*gate.Rule, node string) *Store {
	var unread []source
	s := &Store{client: client, node: node, start: func(s source) { unread = append(unread, s) }}
	// A DaemonSet must be read before its pods can be, so this takes two rounds.
	for s.Track(rules); len(unread) > 0; s.Track(rules) {
		var round sync.WaitGroup
		for _, source := range unread {
			round.Go(func() { source.fill(ctx) })
		}
		round.Wait()
		unread = nil
	}
	return s
}

// Track starts the watches that the rules need, and stops all others. It does not wait for them.
func (s *Store) Track(rules []*gate.Rule) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rules = rules
	s.track()
}

func (s *Store) track() {
	s.daemonSets.begin()
	s.pods.begin()
	s.csiNodes.begin()
	s.slices.begin()
	queries := map[checkID]podQuery{}
	for _, rule := range s.rules {
		if rule.Deleting || rule.Invalid != nil {
			continue
		}
		for _, check := range rule.Spec.Checks {
			id := idOf(rule, check)
			if query, ok := s.need(id, check); ok {
				queries[id] = query
				s.pods.need(query, rule.UID, s.podFeed, s.start)
			}
		}
	}
	s.podQueries = queries
	s.daemonSets.end()
	s.pods.end()
	s.csiNodes.end()
	s.slices.end()
}

// need asks for a check's feed, and returns the pods that it needs too.
func (s *Store) need(id checkID, check v1alpha1.Check) (podQuery, bool) {
	switch {
	case check.DaemonSet != nil:
		name := daemonSetName(check.DaemonSet)
		return daemonPodQuery(name, s.daemonSets.need(name, id.rule, s.daemonSetFeed, s.start), s.podQueries)
	case check.Pods != nil:
		selector, err := check.Pods.Selector.Parse()
		if err != nil {
			return podQuery{}, false
		}
		return podQuery{namespace: check.Pods.Namespace, selector: selector.String()}, true
	case check.CSIDriver != nil:
		s.csiNodes.need(struct{}{}, id.rule, s.csiNodeFeed, s.start)
	case check.ResourceSlice != nil:
		s.slices.need(check.ResourceSlice.Driver, id.rule, s.sliceFeed, s.start)
	}
	return podQuery{}, false
}

// Observe answers one check for one node, from memory.
func (s *Store) Observe(rule *gate.Rule, check v1alpha1.Check, node *corev1.Node, now time.Time) gate.Observation {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if check.DaemonSet != nil {
		return s.observeDaemonSet(rule, check, node, now)
	}
	if problem := s.problem(rule, check); problem != nil {
		return problem.unknown()
	}
	switch {
	case check.Pods != nil:
		query := s.podQueries[idOf(rule, check)]
		return observePods(s.pods[query], node, now, "no pod in namespace "+query.namespace+" with labels "+query.selector+" is on the node")
	case check.CSIDriver != nil:
		return observeCSIDriver(s.csiNodes[struct{}{}], check.CSIDriver, node)
	case check.ResourceSlice != nil:
		return observeSlices(s.slices[check.ResourceSlice.Driver], check.ResourceSlice, node)
	}
	return gate.Observation{Outcome: gate.Unknown, Reason: "this release does not know the check's kind"}
}

// Problems lists why some of a rule's facts cannot be had, each with its mend.
func (s *Store) Problems(rule *gate.Rule) []gate.Problem {
	if rule.Deleting || rule.Invalid != nil {
		return nil
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	var problems []gate.Problem
	for _, check := range rule.Spec.Checks {
		if p := s.problem(rule, check); p != nil {
			problems = append(problems, gate.Problem{Reason: p.reason, Message: "check " + check.Name + ": " + p.cause + ": " + p.mend})
		}
	}
	return problems
}

func (s *Store) problem(rule *gate.Rule, check v1alpha1.Check) *problem {
	switch {
	case check.DaemonSet != nil:
		return s.daemonSetProblem(rule, check)
	case check.Pods != nil:
		query, ok := s.podQueries[idOf(rule, check)]
		if !ok {
			if _, err := check.Pods.Selector.Parse(); err != nil {
				return &problem{v1alpha1.ReasonInvalidRule, "the selector does not parse (" + err.Error() + ")", "correct it"}
			}
		}
		return s.pods[query].problem()
	case check.CSIDriver != nil:
		return s.csiNodes[struct{}{}].problem()
	case check.ResourceSlice != nil:
		return s.slices[check.ResourceSlice.Driver].problem()
	}
	return nil
}

func (s *Store) nodeChanged(node string) {
	if s.listener != nil {
		s.listener.NodeFactsChanged(node)
	}
}

// feedChanged follows a change to a whole feed, which may change what pods are needed.
func (s *Store) feedChanged(users *[]types.UID) {
	if s.listener == nil {
		return
	}
	s.mu.Lock()
	s.track()
	rules := *users
	s.mu.Unlock()
	s.listener.RuleFactsChanged(rules)
}
