package gate

import (
	"slices"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// HoldCause returns the one thing to which a hold is put down, so that the times of all causes add up, and its
// finding if it has one. Tests come last, as they wait for all else.
func (v *Verdict) HoldCause() (v1alpha1.HoldCause, Finding) {
	unmet := v.Unmet()
	if i := slices.IndexFunc(unmet, func(f Finding) bool { return f.Test == nil }); i >= 0 {
		if unmet[i].Kind == v1alpha1.RequirementQuarantine {
			return v1alpha1.HoldCause{Kind: v1alpha1.HoldQuarantine}, unmet[i]
		}
		return v1alpha1.HoldCause{Kind: v1alpha1.HoldKind(unmet[i].Kind), Name: unmet[i].Name}, unmet[i]
	}
	partner := slices.IndexFunc(v.Tests, func(test TestStatus) bool { return !test.StaysUntil.IsZero() })
	switch i := slices.IndexFunc(unmet, func(f Finding) bool { return f.Test.State == TestFailed }); {
	case i >= 0:
		return v1alpha1.HoldCause{Kind: v1alpha1.HoldFailedTest, Name: unmet[i].Name}, unmet[i]
	case len(unmet) > 0:
		return v1alpha1.HoldCause{Kind: v1alpha1.HoldTest, Name: unmet[0].Name}, unmet[0]
	case v.State == StateSettling && partner >= 0:
		return v1alpha1.HoldCause{Kind: v1alpha1.HoldTest, Name: v.Tests[partner].Check}, Finding{}
	case v.State == StateSettling:
		return v1alpha1.HoldCause{Kind: v1alpha1.HoldReleaseAfter}, Finding{}
	}
	return v1alpha1.HoldCause{Kind: v1alpha1.HoldUnknown}, Finding{}
}
