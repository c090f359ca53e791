package evaluation

import (
	"cmp"
	"slices"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// failureLimit bounds what a hold says of its failure.
const failureLimit = 400

// hold is one as this process has seen it. It never changes. Its times are Unix seconds, and to is 0 while it lasts.
type hold struct {
	rule     string
	cause    v1alpha1.HoldCause
	failure  string
	from, to int64
	// earliest is before from if the node was held already when it was first seen.
	earliest int64
}

// hold returns the known one for as long as its cause lasts, so that states can be compared. A new one comes only
// with a change of the rule's entry or with an event, and so costs no write of its own.
func (o *observation) hold(r *ruleState, v *gate.Verdict) *hold {
	if held := o.stored && v.Held || !o.stored && v.WasHeld; !held {
		return nil
	}
	cause, finding := v.HoldCause()
	failed := finding.Outcome == gate.Fail && finding.Test == nil && (!v.Phase.Joining() || v.Overdue)
	if r.hold != nil && r.hold.cause == cause && (r.hold.failure != "" || !failed) {
		return r.hold
	}
	h := &hold{rule: v.Rule.Name, cause: cause, from: o.now.Unix(), earliest: o.now.Unix()}
	if r.undecided() && !v.HeldSince.IsZero() {
		h.earliest = min(h.from, v.HeldSince.Unix())
	}
	if failed {
		h.failure = text.Plain(finding.Quoting(o.node), failureLimit)
	}
	return h
}

// endHolds notes those that the new rules no longer have.
func (s *state) endHolds(before []ruleState, now time.Time) {
	for _, r := range before {
		if r.hold != nil && !slices.ContainsFunc(s.rules, func(after ruleState) bool { return after.hold == r.hold }) {
			ended := *r.hold
			ended.to = now.Unix()
			s.ended = append(slices.Clip(s.ended[max(0, len(s.ended)+1-v1alpha1.MaxEndedHolds):]), &ended)
		}
	}
}

// mergeHolds may be given holds that are stored already, as after a write that only seemed to fail.
func mergeHolds(stored []v1alpha1.Hold, s *state) []v1alpha1.Hold {
	holds, holding := slices.Clone(stored), map[string]bool{}
	for _, h := range s.ended {
		holds = h.addTo(holds)
	}
	for _, r := range listed(s.rules) {
		if r.hold != nil {
			holds = r.hold.addTo(holds)
			holding[r.hold.rule] = true
		}
	}
	var kept []v1alpha1.Hold
	room := v1alpha1.MaxEndedHolds
	for _, h := range slices.Backward(holds) {
		if h.To == nil && !holding[h.Rule] { // Its end was not seen, or not written. This time is an upper bound.
			h.To = at(s.firstSeen)
		}
		if h.To == nil {
			kept = append(kept, h)
		} else if room > 0 && h.From.Before(h.To) {
			kept = append(kept, h)
			room--
		}
	}
	slices.Reverse(kept)
	return kept
}

// addTo continues the rule's last hold, or follows it. So a rule's holds never overlap.
func (h *hold) addTo(holds []v1alpha1.Hold) []v1alpha1.Hold {
	next := v1alpha1.Hold{Rule: h.rule, Cause: h.cause, From: *at(h.earliest), Failure: h.failure}
	if h.to != 0 {
		next.To = at(h.to)
	}
	switch last := lastHold(holds, h.rule); {
	case last == nil:
	case last.To != nil:
		next.From = *at(max(h.earliest, last.To.Unix()))
	case next.To.Before(&last.From):
		return holds
	case last.Cause == h.cause:
		last.To = next.To
		last.Failure = cmp.Or(last.Failure, h.failure)
		return holds
	case next.To.Equal(&last.From):
		return holds
	default:
		next.From = *at(max(h.from, last.From.Unix()))
		last.To = new(next.From)
	}
	if next.To != nil && !next.From.Before(next.To) {
		return holds
	}
	return append(holds, next)
}

func lastHold(holds []v1alpha1.Hold, rule string) *v1alpha1.Hold {
	for i := range slices.Backward(holds) {
		if holds[i].Rule == rule {
			return &holds[i]
		}
	}
	return nil
}
