package rule

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/controller/counts"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/limiter"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

const messageLimit = 2048

// conditions returns all that apply to the rule, so that one which turns False says so.
func conditions(
	report counts.Report, budget *v1alpha1.ReplacementBudget, problems []gate.Problem, now time.Time,
) []metav1.Condition {
	var all []metav1.Condition
	add := func(conditionType string) func(bool, string, string) {
		return func(holds bool, reason, message string) {
			condition := metav1.Condition{
				Type: conditionType, Status: metav1.ConditionFalse, Reason: reason,
				Message: text.Plain(message, messageLimit), ObservedGeneration: report.Rule.Generation,
				LastTransitionTime: metav1.NewTime(now.Truncate(time.Second)),
			}
			if holds {
				condition.Status = metav1.ConditionTrue
			}
			all = append(all, condition)
		}
	}
	add(v1alpha1.ConditionReady)(ready(report, slices.Concat(problems, nodeProblems(report.Counts))))
	add(v1alpha1.ConditionConflict)(conflict(report.Summary))
	add(v1alpha1.ConditionLimited)(limited(report.Summary))
	add(v1alpha1.ConditionBypassed)(bypassed(report.Rule, now))
	if report.Rule.Replaces() {
		add(v1alpha1.ConditionReplacementPaused)(replacementPaused(budget))
	}
	if report.Rule.Spec.Repair != nil {
		add(v1alpha1.ConditionRepairPaused)(repairPaused(report.Counts.Fleet))
	}
	return all
}

func ready(report counts.Report, problems []gate.Problem) (holds bool, reason, message string) {
	switch {
	case report.Rule.Deleting:
		return false, v1alpha1.ReasonDeleting,
			fmt.Sprintf("The rule is deleted once it is removed from %s: see failedNodes.", nodes(report.Counts.Unfinished))
	case len(problems) > 0:
		messages := make([]string, len(problems))
		for i, problem := range problems {
			messages[i] = problem.Message()
		}
		return false, problems[0].Reason, strings.Join(messages, "; ")
	case report.Counts.Failed > 0:
		message = nodes(report.Counts.Failed) + " cannot be updated, and will be tried again"
		if len(report.Lines) > 0 {
			message += ": " + report.Lines[0].FailureMessage
		}
		return false, v1alpha1.ReasonNodesFailing, message
	case report.Rule.Spec.DryRun:
		return true, v1alpha1.ReasonDryRun, "The rule is a dry run, and holds no node: see dryRunResults."
	}
	return true, v1alpha1.ReasonEnforced, "The rule is enforced."
}

func conflict(summary counts.Summary) (holds bool, reason, message string) {
	if len(summary.Counts.Shared) == 0 {
		return false, v1alpha1.ReasonNoConflict, "No other rule gives these nodes the same taint."
	}
	return true, v1alpha1.ReasonSharedTaint, fmt.Sprintf(
		"Taint %s stays on a node while any rule holds it. Give each rule its own key. It is shared with: %s",
		summary.Rule.Taint, strings.Join(slices.Sorted(maps.Keys(summary.Counts.Shared)), ", "))
}

func limited(summary counts.Summary) (holds bool, reason, message string) {
	rule, usage := summary.Rule, summary.Counts.Usage
	var reached []string
	waiting := 0
	for _, limit := range slices.Sorted(maps.Keys(summary.Counts.Waiting)) {
		if usage.Room(rule, limiter.Claim{Limit: limit}) == 0 {
			reached = append(reached, fmt.Sprintf("%s allows %s", limit.Name(rule), nodes(usage.Size(rule, limit))))
			waiting += summary.Counts.Waiting[limit]
		}
	}
	if waiting == 0 {
		return false, v1alpha1.ReasonWithinLimit, "No limit leaves a failing node untainted."
	}
	message = fmt.Sprintf("The rule holds %s in service under a limit: %s. It leaves %s ",
		nodes(usage.Held.Total()), strings.Join(reached, ", and "), nodes(waiting))
	if summary.Counts.Spared == 0 {
		message += "waiting for a test."
	} else {
		message += "failing but not tainted: check the rule and its agent."
	}
	if rule.Spec.MaxHeld != nil {
		return true, v1alpha1.ReasonMaxHeldReached, message
	}
	return true, v1alpha1.ReasonDefaultLimitReached, message + " To hold more, set maxHeld."
}

// nodeProblems lists what is wrong on some nodes. Of those with the same fix, it tells of one.
func nodeProblems(sums counts.Counts) []gate.Problem {
	causes, affected := map[gate.Problem]string{}, map[gate.Problem]int{}
	for problem, count := range sums.Problems {
		cause := problem.Cause
		problem.Cause = ""
		causes[problem] = min(cause, cmp.Or(causes[problem], cause))
		affected[problem] += count
	}
	var problems []gate.Problem
	for problem, count := range affected {
		problem.Cause = "on " + nodes(count) + ", " + causes[problem]
		problems = append(problems, problem)
	}
	slices.SortFunc(problems, func(a, b gate.Problem) int { return strings.Compare(a.Message(), b.Message()) })
	return problems
}

func replacementPaused(budget *v1alpha1.ReplacementBudget) (holds bool, reason, message string) {
	if budget.Spent() {
		return true, v1alpha1.ReasonBudgetUsedUp, fmt.Sprintf("The rule has asked to replace %s, which is its "+
			"maxReplacements, and asks for no more. Find out why nodes fail. One comes back when a new node "+
			"of the same machine type passes, or after 24 hours. To go on now, raise maxReplacements.", nodes(int(budget.Used)))
	}
	return false, v1alpha1.ReasonWithinBudget, "The rule may ask for replacements."
}

func repairPaused(fleet task.Fleet) (holds bool, reason, message string) {
	if fleet.Paused() {
		return true, v1alpha1.ReasonManyNodesFail, fmt.Sprintf("%d of the rule's %d nodes in service are failing, so "+
			"the cause is likely to be shared. No reboot or replacement is requested until at most a fifth are.",
			fleet.Failing, fleet.Nodes)
	}
	return false, v1alpha1.ReasonFewNodesFail, "The rule may ask for repairs."
}

func bypassed(rule *gate.Rule, now time.Time) (holds bool, reason, message string) {
	switch {
	case rule.Bypass.Fault != "":
		return false, v1alpha1.ReasonInvalidBypass, "The " + rule.Bypass.Fault
	case rule.Bypass.Active(now):
		return true, v1alpha1.ReasonBypassed,
			"The rule holds no node until " + rule.Bypass.Until.Format(time.RFC3339) + rule.Bypass.Asked
	}
	return false, v1alpha1.ReasonNotBypassed, "The rule is not bypassed."
}
