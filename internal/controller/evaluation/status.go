package evaluation

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// merge returns the status that follows from the stored one and from what is known of the node. It changes
// neither. Merging the same rules into its result changes nothing.
func merge(stored *v1alpha1.NodeReadinessEvaluationStatus, s *state) v1alpha1.NodeReadinessEvaluationStatus {
	status := v1alpha1.NodeReadinessEvaluationStatus{Conditions: slices.Clone(stored.Conditions)}
	status.BootID = cmp.Or(s.bootID, stored.BootID)
	status.Holds = mergeHolds(stored.Holds, s)
	var missed []v1alpha1.HistoryEntry
	if stored.BootID != "" && stored.BootID != status.BootID && !s.sawReboot {
		missed = append(missed, missedReboot(s))
	}
	for _, r := range listed(s.rules) {
		before := &v1alpha1.RuleEvaluation{}
		same := func(e v1alpha1.RuleEvaluation) bool { return e.RuleUID == r.rule.UID }
		if i := slices.IndexFunc(stored.Rules, same); i >= 0 {
			before = &stored.Rules[i]
		}
		entry := mergeRule(before, r)
		status.Rules = append(status.Rules, entry)
		if before.RuleUID != "" && before.TaintStatus != entry.TaintStatus && !r.sawTaintChange {
			missed = append(missed, missedChange(r))
		}
	}
	status.History = mergeHistory(stored.History, missed, s)
	setAvailability(&status)
	return status
}

// listed returns the rules that fit. Those whose taint is on the node are the last to be left out.
func listed(rules []ruleState) []ruleState {
	rules = slices.Clone(rules)
	for i := len(rules) - 1; i >= 0 && len(rules) > v1alpha1.MaxEvaluatedRules; i-- {
		if !rules[i].tainted {
			rules = slices.Delete(rules, i, i+1)
		}
	}
	return rules[:min(len(rules), v1alpha1.MaxEvaluatedRules)]
}

// mergeRule takes an empty entry for a rule that is not stored.
func mergeRule(before *v1alpha1.RuleEvaluation, r ruleState) v1alpha1.RuleEvaluation {
	entry := r.entry()
	entry.FirstEvaluatedAt = cmp.Or(before.FirstEvaluatedAt, at(r.firstSeen))
	mergeTaintTimes(&entry, before, r)

	// The fields that an older CRD drops are left out of this comparison, or each restart would move the time.
	entry.LastEvaluatedAt = before.LastEvaluatedAt
	compared := *before
	compared.Checks, compared.Startup = entry.Checks, nil
	checksChanged := len(before.Checks) > 0 && !slices.Equal(before.Checks, entry.Checks)
	if checksChanged || !equality.Semantic.DeepEqual(&compared, &entry) {
		entry.LastEvaluatedAt = *at(max(r.resultChanged, r.taintSince))
	}
	entry.Startup = mergeStartup(before.Startup, r, entry.RuleStatus == v1alpha1.RuleStatusSatisfied)
	return entry
}

func mergeTaintTimes(entry, before *v1alpha1.RuleEvaluation, r ruleState) {
	since := at(r.taintSince)
	// A later stored time is that of another installation, with which there must be no race to write.
	storedLater := since.Before(cmp.Or(before.TaintObservedAt, before.TaintRemovedAt))
	asStored := before.TaintStatus == entry.TaintStatus && (!r.sawTaintChange || storedLater)
	switch {
	case asStored && r.tainted:
		entry.TaintObservedAt, entry.TaintAddedAt = cmp.Or(before.TaintObservedAt, since), before.TaintAddedAt
	case asStored:
		entry.TaintRemovedAt = before.TaintRemovedAt
	case r.weAdded:
		entry.TaintObservedAt, entry.TaintAddedAt = since, since
	case r.tainted:
		entry.TaintObservedAt = since
	case r.sawTaintChange || before.TaintStatus == v1alpha1.TaintStatusPresent:
		entry.TaintRemovedAt = since
	}
}

// mergeStartup keeps each time that is stored for the same start-up: it was seen first.
func mergeStartup(stored *v1alpha1.Startup, r ruleState, passes bool) *v1alpha1.Startup {
	if r.timing == nil {
		if stored != nil && stored.ReleasedAt == nil && !r.joining {
			return endedUnseen(stored, at(r.firstSeen), passes)
		}
		return stored
	}
	startup := r.timing.Status(r.rule)
	if stored == nil || !stored.StartedAt.Equal(&startup.StartedAt) {
		return startup
	}
	if stored.ReleasedAt != nil {
		return stored
	}
	for i := range startup.Requirements {
		requirement := &startup.Requirements[i]
		for _, known := range stored.Requirements {
			if known.Kind == requirement.Kind && known.Name == requirement.Name {
				requirement.FirstPassedAt = cmp.Or(known.FirstPassedAt, requirement.FirstPassedAt)
			}
		}
	}
	return startup
}

// endedUnseen closes a start-up whose end the last leader had no time to write. The time is an upper bound.
func endedUnseen(stored *v1alpha1.Startup, latest *metav1.Time, passes bool) *v1alpha1.Startup {
	startup := stored.DeepCopy()
	startup.ReleasedAt = latest
	for i := 0; i < len(startup.Requirements) && passes; i++ {
		startup.Requirements[i].FirstPassedAt = cmp.Or(startup.Requirements[i].FirstPassedAt, latest)
	}
	return startup
}

func setAvailability(status *v1alpha1.NodeReadinessEvaluationStatus) {
	var holders []string
	for _, entry := range status.Rules {
		if entry.TaintStatus == v1alpha1.TaintStatusPresent {
			holders = append(holders, entry.RuleName)
		}
	}
	status.State = v1alpha1.NodeStateAvailable
	available := metav1.Condition{
		Type: v1alpha1.ConditionAvailable, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonNodeAvailable,
		Message: "No rule has its taint on the node",
	}
	if len(holders) > 0 {
		status.State = v1alpha1.NodeStateNotAvailable
		available.Status, available.Reason = metav1.ConditionFalse, v1alpha1.ReasonTaintsActive
		available.Message = "These rules have their taint on the node: " + strings.Join(holders, ", ")
	}
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: v1alpha1.ConditionEvaluated, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonEvaluationSuccessful,
		Message: "All rules that select the node are evaluated",
	})
	meta.SetStatusCondition(&status.Conditions, available)
}

func at[T int64 | second](unix T) *metav1.Time { return new(metav1.Unix(int64(unix), 0)) }
