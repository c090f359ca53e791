package node

import (
	"slices"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// historyLimit bounds the samples of a node that wait for a worker.
const historyLimit = 16

// history has the changes of a node that no worker has seen yet. The queue merges changes, but a timer must start
// again after the shortest break, and a quarantine counts the shortest failure. So while a rule has one of those,
// the watches take a sample at each change, and the worker decides about each in turn.
type history struct {
	samples []sample
	// overflowed says that samples were dropped.
	overflowed bool
}

// sample is a node, and the answers to its checks, at one moment. It is a gate.Observer. Expressions read nothing
// but the node, so they are left to the worker, and never hold up a watch.
type sample struct {
	*check.Store
	at      time.Time
	node    *packed
	answers map[checkKey]gate.Observation
}

type checkKey struct {
	rule  *gate.Rule
	check string
}

// Observe gives the answer of that moment. For a check that was not sampled it gives that of now.
func (s sample) Observe(rule *gate.Rule, spec v1alpha1.Check, subject *gate.Subject) gate.Observation {
	if answer, sampled := s.answers[checkKey{rule, spec.Name}]; sampled {
		return answer
	}
	if isExpression(spec) && s.node.blanked {
		return gate.Observation{Outcome: gate.Unknown, Reason: "unknown, because the node has not been read in full yet"}
	}
	return s.Store.Observe(rule, spec, subject)
}

// sampler is the gate.Observer that fills a sample.
type sampler struct{ sample }

func (s sampler) Observe(rule *gate.Rule, spec v1alpha1.Check, subject *gate.Subject) gate.Observation {
	if !isSampled(spec) {
		return gate.NotObserved
	}
	answer := s.Store.Observe(rule, spec, subject)
	s.answers[checkKey{rule, spec.Name}] = answer
	return answer
}

// isSampled leaves out tests too: their answer goes by the entry that the worker will ask about.
func isSampled(spec v1alpha1.Check) bool { return !isExpression(spec) && spec.Test == nil }

func isExpression(spec v1alpha1.Check) bool { return spec.Expression != "" }

// sample returns the node as it is now; its node is nil if it does not exist. The caller holds the lock of the
// node's state, which keeps samples in order.
func (c *Controller) sample(name string, rules []*gate.Rule) sample {
	s := sample{Store: c.facts, at: time.Now(), node: c.nodes.Get(name)}
	if !slices.ContainsFunc(rules, (*gate.Rule).Timed) {
		return s
	}
	hasAnswers := func(rule *gate.Rule) bool { return rule.Timed() && slices.ContainsFunc(rule.Spec.Checks, isSampled) }
	sampled := slices.DeleteFunc(slices.Clone(rules), func(rule *gate.Rule) bool { return !hasAnswers(rule) })
	if s.node != nil && len(sampled) > 0 {
		s.answers = map[checkKey]gate.Observation{}
		gate.Decide(s.node.unpack(), sampled, gate.Facts{Observer: sampler{s}}, s.at)
	}
	return s
}

func (h *history) add(s sample) {
	if len(h.samples) == historyLimit {
		h.samples, h.overflowed = slices.Delete(h.samples, 0, 1), true
	}
	h.samples = append(h.samples, s)
}

// rebase follows our own write. A sample that was taken while it was in flight has the node from before it, and
// would take the decision back in time.
func (s *state) rebase(before, after *packed) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.history.samples {
		if s.history.samples[i].node == before && after != nil {
			s.history.samples[i].node = after
		}
	}
}
