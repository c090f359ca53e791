package rule

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/counts"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/limiter"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

const (
	objectLimit = 1 << 20
	// reserve is for what the lists' budget cannot see: conditions, counts and managed fields.
	reserve = 96 << 10
)

func buildStatus(
	stored *v1alpha1.NodeReadinessRule, previous *v1alpha1.NodeReadinessRuleStatus,
	report counts.Report, problems []gate.Problem, now time.Time,
) *v1alpha1.NodeReadinessRuleStatus {
	sums := report.Counts
	status := &v1alpha1.NodeReadinessRuleStatus{
		ObservedGeneration: report.Rule.Generation,
		Conditions:         slices.Clone(previous.Conditions),
		Nodes: &v1alpha1.NodeCounts{
			Matched: int32(sums.Matched), Held: int32(sums.Held), Released: int32(sums.Matched - sums.Held),
			Failed: int32(sums.Failed), Overdue: int32(sums.Overdue), Quarantined: int32(sums.Quarantined),
		},
	}
	status.Tests = testDates(report.Rule, previous.Tests, now)
	status.Replacements = task.BudgetOf(report.Rule, stored.Status.Replacements, now)
	if !report.Rule.Replaces() {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionReplacementPaused)
	}
	if report.Rule.Spec.Repair == nil {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionRepairPaused)
	}
	for _, condition := range conditions(report, status.Replacements, problems, now) {
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	if report.Rule.Spec.DryRun {
		status.DryRunResults = dryRunResults(report.Rule, sums)
	}
	listed := fillLists(status, report, listBudget(stored))
	status.OmittedNodes = int32(report.Total - listed)
	keepTimes(status, previous)
	return status
}

// testDates dates a test from now, unless its date is known.
func testDates(rule *gate.Rule, previous []v1alpha1.TestDate, now time.Time) (dates []v1alpha1.TestDate) {
	for _, check := range rule.Spec.Checks {
		switch i := slices.IndexFunc(previous, func(date v1alpha1.TestDate) bool { return date.Name == check.Name }); {
		case check.Test == nil:
		case i >= 0:
			dates = append(dates, previous[i])
		default:
			added := cmp.Or(rule.TestsAdded[check.Name], now.Truncate(time.Second))
			dates = append(dates, v1alpha1.TestDate{Name: check.Name, AddedAt: metav1.NewTime(added)})
		}
	}
	return dates
}

// listBudget returns how many bytes the three lists may take.
func listBudget(stored *v1alpha1.NodeReadinessRule) int {
	budget := objectLimit - reserve - size(stored.ObjectMeta) - size(stored.Spec) - size(stored.Status.Replacements)
	if stored.Status.Nodes == nil {
		// This may be the older CRD, which keeps managed fields for each entry of a list.
		budget = budget * 2 / 5
	}
	return budget
}

func size[T any](value T) int {
	encoded, _ := json.Marshal(value) // The API's types always encode.
	return len(encoded) + len(",")
}

// fillLists returns how many nodes fit.
func fillLists(status *v1alpha1.NodeReadinessRuleStatus, report counts.Report, budget int) int {
	rule := report.Rule
	for i, line := range report.Lines {
		evaluation := evaluate(rule, line)
		failure := v1alpha1.NodeFailure{
			NodeName: line.Node, Reason: line.FailureReason, Message: line.FailureMessage,
			LastEvaluationTime: evaluation.LastEvaluationTime,
		}
		budget -= size(evaluation) + len(line.Node) + len(`"",`)
		if line.Failed() {
			budget -= size(failure)
		}
		if budget < 0 {
			return i
		}
		if line.Failed() {
			status.FailedNodes = append(status.FailedNodes, failure)
		}
		if line.Selected {
			status.NodeEvaluations = append(status.NodeEvaluations, evaluation)
		}
		if line.Selected && !line.Failed() && rule.Enforcing() {
			status.AppliedNodes = append(status.AppliedNodes, line.Node)
		}
	}
	return len(report.Lines)
}

func evaluate(rule *gate.Rule, line counts.Line) v1alpha1.NodeEvaluation {
	evaluation := v1alpha1.NodeEvaluation{
		NodeName: line.Node, TaintStatus: v1alpha1.TaintStatusAbsent,
		LastEvaluationTime: metav1.NewTime(line.ChangedAt), Unmet: line.Unmet,
		ConditionResults: []v1alpha1.ConditionResult{}, // It is required, so it must not be null.
	}
	if line.Tainted {
		evaluation.TaintStatus = v1alpha1.TaintStatusPresent
	}
	for i, seen := range line.Statuses[:min(len(line.Statuses), len(rule.Spec.Conditions))] {
		want := rule.Spec.Conditions[i]
		evaluation.ConditionResults = append(evaluation.ConditionResults, v1alpha1.ConditionResult{
			Type: want.Type, CurrentStatus: cmp.Or(seen, corev1.ConditionUnknown),
			RequiredStatus: want.RequiredStatus, DefaultStatus: want.DefaultStatus,
		})
	}
	return evaluation
}

// keepTimes gives each unchanged entry its earlier time, so that a restart writes nothing.
func keepTimes(status, previous *v1alpha1.NodeReadinessRuleStatus) {
	evaluations := make(map[string]*v1alpha1.NodeEvaluation, len(previous.NodeEvaluations))
	for i := range previous.NodeEvaluations {
		evaluations[previous.NodeEvaluations[i].NodeName] = &previous.NodeEvaluations[i]
	}
	unmetDropped := previous.Nodes == nil
	for i := range status.NodeEvaluations {
		e := &status.NodeEvaluations[i]
		old := evaluations[e.NodeName]
		if old == nil || old.TaintStatus != e.TaintStatus || !slices.Equal(old.ConditionResults, e.ConditionResults) {
			continue
		}
		if unmetDropped || slices.Equal(old.Unmet, e.Unmet) {
			e.LastEvaluationTime = old.LastEvaluationTime
		}
	}
	failures := make(map[string]v1alpha1.NodeFailure, len(previous.FailedNodes))
	for _, failure := range previous.FailedNodes {
		failures[failure.NodeName] = failure
	}
	for i := range status.FailedNodes {
		f := &status.FailedNodes[i]
		if old := failures[f.NodeName]; old.Reason == f.Reason && old.Message == f.Message {
			f.LastEvaluationTime = old.LastEvaluationTime
		}
	}
}

func dryRunResults(rule *gate.Rule, sums counts.Counts) *v1alpha1.DryRunResults {
	would := sums.DryRun
	usage := limiter.Usage{InService: sums.Usage.InService, Held: would.Kept}
	spared, reached := 0, gate.NoLimit
	for claim, granted := range usage.Grant(rule, would.Claims) {
		if left := would.Claims[claim] - granted; left > 0 {
			spared += left
			reached = max(reached, claim.Limit)
		}
	}
	results := &v1alpha1.DryRunResults{
		AffectedNodes: int32(sums.Matched), TaintsToAdd: int32(would.Add - spared),
		TaintsToRemove: int32(would.Lift), RiskyOperations: int32(would.LackCondition),
	}
	results.Summary = fmt.Sprintf("Selects %s. Would add the taint to %d and remove it from %d.",
		nodes(sums.Matched), results.TaintsToAdd, results.TaintsToRemove)
	if spared > 0 {
		results.Summary += fmt.Sprintf(" Because of %s, %d more would be failing but not tainted.",
			reached.Name(rule), spared)
	}
	if would.LackCondition > 0 {
		results.Summary += fmt.Sprintf(" A condition is not reported on %s.", nodes(would.LackCondition))
	}
	return results
}

func nodes(n int) string {
	if n == 1 {
		return "1 node"
	}
	return fmt.Sprintf("%d nodes", n)
}
