package gate

import (
	"slices"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// mustAskToStay says that the cause for which the node was held without a place is gone, and that what is left
// needs one. An unknown result and a failed test release no node.
func (r *ruling) mustAskToStay() bool {
	if r.entry.Footing != record.FootingExempt || r.Limit <= LimitUnproven {
		return false
	}
	onlyLimitedLeft := r.outcomeWith(Pass, Finding.limited) == Pass
	suspect := slices.ContainsFunc(r.Unmet(), func(f Finding) bool { return f.suspect })
	return onlyLimitedLeft && !suspect && r.Rule.outcome(r.Findings) != Unknown
}

// mayYield says that nothing is lost if the node waits for its test without the taint.
func (r *ruling) mayYield() bool {
	return r.OnlyAwaitsTest() && !slices.ContainsFunc(r.Tests, func(t TestStatus) bool { return t.State.UnderWay() })
}

// stateOfHold keeps a node that does not pass held, unless it needs a place and has none.
func (d *decision) stateOfHold(r *ruling) State {
	place := d.facts.Places[r.Rule.UID]
	if r.entry.Footing == record.FootingYielding && r.mayYield() && place == PlaceRefused {
		return StateWaiting
	}
	if !r.mustAskToStay() {
		return StateHeld
	}
	if due, running := d.timer(r, r.Rule.Spec.ReleaseAfter); running {
		d.wakeAt(due)
		return StateHeld
	}
	switch place {
	case PlaceRefused:
		return StateWaiting
	case PlaceGranted:
		r.entry.Footing = record.FootingYielding // noteFooting makes it firm, unless the node only waits for a test.
	case PlaceUndecided:
		r.AsksToStay = true
	}
	return StateHeld
}

// noteFooting says whether a hold takes a place. The record keeps an exemption only where a limited cause may be
// left later.
func (r *ruling) noteFooting() {
	exempt := r.needsNoPlace()
	placed := !r.WasHeld || r.entry.Footing == record.FootingYielding
	switch {
	case r.Phase.Joining() || r.spent():
		r.entry.Footing = record.FootingFirm
		exempt = false
	case exempt && r.limitedCauseMayFollow():
		r.entry.Footing = record.FootingExempt
	case exempt:
		r.entry.Footing = record.FootingFirm
	case r.mustAskToStay(), r.entry.Footing == record.FootingExempt && r.Limit < LimitEviction:
	case placed && r.Limit != NoLimit && r.OnlyAwaitsTest():
		r.entry.Footing = record.FootingYielding
	default:
		r.entry.Footing = record.FootingFirm
	}
	r.Exempt = exempt || r.entry.Footing == record.FootingExempt
	r.Yields = r.entry.Footing == record.FootingYielding && r.mayYield()
}

func (r *ruling) limitedCauseMayFollow() bool {
	return r.Rule.Spec.Quarantine != nil || r.Quarantine.Active() || r.Rule.HasTests() ||
		slices.ContainsFunc(r.Findings, Finding.limited)
}

// needsNoPlace says that the node is held for a cause that has no limit. A hold that a limited check has had a
// part in keeps its place, so an adopted taint is never given up for it.
func (r *ruling) needsNoPlace() bool {
	ownFailure := slices.ContainsFunc(r.Tests, func(t TestStatus) bool { return t.Entry.ConfirmedBy != "" })
	if ownFailure && r.Limit != LimitMaxHeld {
		return true
	}
	unmetAndLimited := func(f Finding) bool { return f.limited() && f.Outcome != Pass }
	return r.failsFreely && (!r.WasHeld || !slices.ContainsFunc(r.Findings, unmetAndLimited))
}
