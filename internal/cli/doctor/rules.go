package doctor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// stuckAfter is longer than a controller needs to clear a rule off thousands of nodes.
const stuckAfter = 2 * time.Minute

const lookAtController = "look at the controller's pods and logs"

func (e *exam) checkRules(context.Context) (string, error) {
	for i := range e.survey.Sources {
		if source := &e.survey.Sources[i]; source.DeletionTimestamp != nil {
			e.checkDeletion(source)
		}
	}
	for _, rule := range e.survey.Compiled {
		if !rule.Deleting {
			e.checkReady(rule, e.survey.Source(rule.Name))
			e.checkSafeguards(rule, e.survey.Source(rule.Name))
		}
	}
	return screen.Count(len(e.survey.Sources), "rule") + ", none with a problem", e.noRules
}

func (e *exam) checkDeletion(source *v1alpha1.NodeReadinessRule) {
	age, level := e.survey.Now.Sub(source.DeletionTimestamp.Time), Warning
	if age > stuckAfter {
		level = Problem
	}
	fix := "a running controller finishes this, unless it cannot update a node; " +
		"if you have uninstalled it, run 'kubectl readiness cleanup'"
	if gate.Finalized(source) {
		fix = "its taints are removed; it waits for whoever owns the finalizer " + strings.Join(source.Finalizers, ", ")
	}
	e.find(level, fix, "rule %s has been Terminating for %s", source.Name, screen.Span(age))
}

func (e *exam) checkReady(rule *gate.Rule, source *v1alpha1.NodeReadinessRule) {
	problems := e.survey.Problems(rule)
	ready := meta.FindStatusCondition(source.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case len(problems) > 0:
	case source.Status.ObservedGeneration < source.Generation:
		e.find(Warning, "if it lasts, "+lookAtController,
			"the controller has not processed generation %d of rule %s yet", source.Generation, rule.Name)
	case ready != nil && ready.Status != metav1.ConditionTrue && ready.Reason == v1alpha1.ReasonNodesFailing:
		e.find(Problem, "see status.failedNodes, and let the controller patch those nodes",
			"rule %s is not Ready: %s", rule.Name, ready.Message)
	case ready != nil && ready.Status != metav1.ConditionTrue:
		// Only the controller has this problem. Its message has the cause and the details of the fix.
		e.find(Problem, cmp.Or(controllerFixes[ready.Reason], lookAtController),
			"rule %s is not Ready: %s", rule.Name, ready.Message)
	}
	for _, problem := range problems {
		e.find(Problem, problem.Fix, "rule %s is not Ready: %s", rule.Name, problem.Summary())
	}
}

// controllerFixes goes by the reason of a rule's Ready condition.
var controllerFixes = map[string]string{
	v1alpha1.ReasonWatchForbidden:       "add that permission to the controller's ClusterRole, or apply the release's role",
	v1alpha1.ReasonReplacementForbidden: "add the permissions for Replace, or use the action Report",
	v1alpha1.ReasonRepairForbidden:      "add the permissions for repair, or remove it from the rule",
	v1alpha1.ReasonBadMeasurement:       "correct what the test writes, or the measurement's name in the rule",
	v1alpha1.ReasonTaskForbidden:        "apply the release's role",
	v1alpha1.ReasonAnnotationsFull:      "remove or shorten a large annotation on those nodes",
	v1alpha1.ReasonWatchNotSynced:       "wait a moment",
	v1alpha1.ReasonWatchFailed:          "check the API server",
	v1alpha1.ReasonTestPodRefused:       "correct the test's PodTemplate, or what refuses its pod",
	v1alpha1.ReasonTestPodNotStarting:   "correct the test's PodTemplate, or what its pod waits for",
}

func (e *exam) checkSafeguards(rule *gate.Rule, source *v1alpha1.NodeReadinessRule) {
	if rule.Bypass.Fault != "" {
		e.find(Warning, "correct or remove the annotation", "rule %s: %s", rule.Name, rule.Bypass.Fault)
	}
	if rule.Bypass.Active(e.survey.Now) {
		e.find(Warning, "to end it now, remove the annotation "+v1alpha1.BypassAnnotation,
			"rule %s is bypassed until %s", rule.Name, text.Moment(rule.Bypass.Until))
	}
	for _, c := range []struct{ condition, fix string }{
		{v1alpha1.ConditionConflict, "give one of the rules another taint key"},
		{v1alpha1.ConditionReplacementPaused,
			"look at the nodes' image and agents; 'kubectl readiness nodes --held' says what fails"},
		{v1alpha1.ConditionLimited,
			"fix the failing nodes or the rule; 'kubectl readiness status " + rule.Name + "' says what fails"},
	} {
		if c.condition == v1alpha1.ConditionLimited && e.onlyTestsWait(rule) {
			continue
		}
		found := meta.FindStatusCondition(source.Status.Conditions, c.condition)
		if found != nil && found.Status == metav1.ConditionTrue {
			e.find(Warning, c.fix, "rule %s reports %s: %s", rule.Name, c.condition, found.Message)
		}
	}
}

// onlyTestsWait says that a rule's limit has nodes wait for their turn, and leaves none untainted that fails.
func (e *exam) onlyTestsWait(rule *gate.Rule) bool {
	failing := func(v *gate.Verdict) bool { return !v.Held && len(v.Unmet()) > 0 && !v.OnlyAwaitsTest() }
	waiting := func(v *gate.Verdict) bool { return !v.Held && v.OnlyAwaitsTest() }
	return len(e.nodesWhere(rule, waiting)) > 0 && len(e.nodesWhere(rule, failing)) == 0
}

// checkTaints runs without a CRD too: then every readiness taint is an orphan.
func (e *exam) checkTaints(context.Context) (string, error) {
	if e.noRules != nil && !errors.Is(e.noRules, cluster.ErrNoCRD) {
		return "", e.noRules
	}
	unclaimed, orphaned, behind := map[string][]string{}, map[string][]string{}, []string(nil)
	for i := range e.survey.Nodes {
		node := nodestate.Of(&e.survey.Nodes[i])
		for _, taint := range node.UnclaimedTaints {
			unclaimed[taint] = append(unclaimed[taint], node.Name)
		}
		for _, rule := range node.Rules {
			if rule.Verdict == nil {
				orphaned[rule.Taint] = append(orphaned[rule.Taint], node.Name)
			} else if rule.State == nodestate.LiftPending || rule.State == nodestate.TaintPending {
				behind = append(behind, node.Name)
			}
		}
	}
	for _, taint := range slices.Sorted(maps.Keys(orphaned)) {
		e.find(Problem, "start the controller, or run 'kubectl readiness cleanup'",
			"the rule of taint %s was deleted, but the taint is still on %s", taint, some(orphaned[taint]))
	}
	for _, taint := range slices.Sorted(maps.Keys(unclaimed)) {
		e.reportUnclaimed(taint, unclaimed[taint])
	}
	if behind = slices.Compact(behind); len(behind) > 0 {
		e.find(Warning, "if it lasts, "+lookAtController,
			"the controller still has to add or remove a taint on %s", some(behind))
	}
	return "every readiness taint belongs to a rule", e.noNodes
}

func (e *exam) reportUnclaimed(taint string, nodes []string) {
	level := Problem
	if !strings.HasPrefix(taint, v1alpha1.TaintPrefix) {
		level = Warning // Other programs use the autoscaler's prefixes too.
	}
	e.find(level, "add a rule that selects these nodes, or run 'kubectl taint node NAME "+taint+"-'",
		"no rule will remove %s from %s", taint, some(nodes))
}

func (e *exam) checkConditions(context.Context) (string, error) {
	for _, rule := range e.survey.Compiled {
		selected := e.selectedBy(rule)
		if rule.Deleting || len(selected) == 0 {
			continue
		}
		for _, want := range rule.Spec.Conditions {
			e.checkReported(rule, want, selected)
		}
	}
	return "each condition is reported by at least one node of its rule", cmp.Or(e.noRules, e.noNodes)
}

func (e *exam) checkReported(rule *gate.Rule, want v1alpha1.ConditionRequirement, selected []*corev1.Node) {
	fix := "run its reporter on those nodes, with the toleration " + rule.Taint.Toleration() +
		", or correct the type in the rule"
	for _, node := range selected {
		for _, condition := range node.Status.Conditions {
			switch seen := string(condition.Type); {
			case seen == want.Type:
				return
			case strings.EqualFold(lastPart(seen), lastPart(want.Type)):
				fix = "node " + node.Name + " reports " + seen + ": if you meant that one, correct the type in the rule"
			}
		}
	}
	level := Problem
	optional := rule.Spec.ConditionPolicy == v1alpha1.ConditionPolicyAnyOf || want.DefaultStatus == want.RequiredStatus
	if rule.Spec.DryRun || optional {
		level = Warning
	}
	e.find(level, fix, "nothing reports %s on the %s of rule %s",
		want.Type, screen.Count(len(selected), "node"), rule.Name)
}

func (e *exam) selectedBy(rule *gate.Rule) []*corev1.Node {
	var selected []*corev1.Node
	for i := range e.survey.Nodes {
		if node := e.survey.Nodes[i].Node; rule.Selects(node) {
			selected = append(selected, node)
		}
	}
	return selected
}

func lastPart(conditionType string) string {
	return conditionType[strings.LastIndex(conditionType, "/")+1:]
}

func some(nodes []string) string { return screen.Count(len(nodes), "node") + ": " + screen.Few(nodes) }
