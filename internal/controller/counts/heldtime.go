package counts

import (
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// heldTime adds up how long a rule has held nodes. Seconds are floats, as a Duration would overflow within weeks
// with thousands of nodes.
type heldTime struct {
	seconds map[v1alpha1.HoldCause]float64
	until   time.Time
}

// advance takes the nodes that have been held since the last call.
func (h *heldTime) advance(held map[v1alpha1.HoldCause]int, now time.Time) {
	if !now.After(h.until) {
		return
	}
	if h.seconds == nil {
		h.seconds = map[v1alpha1.HoldCause]float64{}
	}
	for cause, nodes := range held {
		h.seconds[cause] += float64(nodes) * now.Sub(h.until).Seconds()
	}
	h.until = now
}

// HeldSeconds returns for how long a rule has held nodes in this process, with the holds that go on. It has every
// cause that the rule can have, so that a counter starts at 0, and none that an edit has removed.
func (s *Store) HeldSeconds(rule *gate.Rule, now time.Time) map[v1alpha1.HoldCause]float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tables[rule.UID]
	if t == nil {
		return nil
	}
	t.held.advance(t.counts.HeldFor, now)
	seconds := map[v1alpha1.HoldCause]float64{}
	for _, cause := range holdCauses(rule) {
		seconds[cause] = t.held.seconds[cause]
	}
	return seconds
}

func holdCauses(rule *gate.Rule) []v1alpha1.HoldCause {
	causes := []v1alpha1.HoldCause{
		{Kind: v1alpha1.HoldQuarantine}, {Kind: v1alpha1.HoldReleaseAfter}, {Kind: v1alpha1.HoldUnknown},
	}
	add := func(kind v1alpha1.HoldKind, name string) {
		causes = append(causes, v1alpha1.HoldCause{Kind: kind, Name: name})
	}
	for _, want := range rule.Spec.Conditions {
		add(v1alpha1.HoldCondition, want.Type)
	}
	for _, check := range rule.Spec.Checks {
		if check.Test == nil {
			add(v1alpha1.HoldCheck, check.Name)
		} else {
			add(v1alpha1.HoldTest, check.Name)
			add(v1alpha1.HoldFailedTest, check.Name)
		}
	}
	return causes
}
