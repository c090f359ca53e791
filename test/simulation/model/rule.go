package model

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// joiningAge is how young a node must be for a rule to take it for joining.
const joiningAge = 10 * time.Minute

// rule is one version of a rule.
type rule struct{ *v1alpha1.NodeReadinessRule }

func (r rule) taint() taint { return taint{r.Spec.Taint.Key, r.Spec.Taint.Effect} }

func (r rule) bootstrapOnly() bool {
	return r.Spec.EnforcementMode == v1alpha1.EnforcementModeBootstrapOnly
}

func (r rule) replaces() bool {
	return r.Spec.Deadline != nil && r.Spec.Deadline.Action == v1alpha1.DeadlineActionReplace
}

func (r rule) selects(n *node) bool { return matches(r.Spec.NodeSelector, n.Labels) }

func (r rule) enforces(n *node) bool {
	return r.DeletionTimestamp == nil && !r.Spec.DryRun && r.selects(n)
}

func (r rule) bypassed(n *node, at time.Time) bool {
	return slices.ContainsFunc([]map[string]string{r.Annotations, n.Annotations}, func(set map[string]string) bool {
		until, err := time.Parse(time.RFC3339, set[v1alpha1.BypassAnnotation])
		return err == nil && at.Before(until)
	})
}

// rechecks takes the value of the annotation.
func (r rule) rechecks(value string) bool {
	named := value == v1alpha1.RecheckAll || slices.Contains(strings.Split(value, ","), r.Name)
	return named && !r.Spec.DryRun
}

func (r rule) evicts() bool { return r.Spec.Taint.Effect == corev1.TaintEffectNoExecute }

// limitsAll says that every hold of a node in service needs a place, and limitsSome that some may.
func (r rule) limitsAll() bool { return r.Spec.MaxHeld != nil || r.evicts() }

func (r rule) limitsSome() bool {
	return r.Spec.Quarantine != nil || r.test() != nil || r.hasDaemonSets()
}

func (r rule) hasCheck(is func(v1alpha1.Check) bool) bool {
	return slices.ContainsFunc(r.Spec.Checks, is)
}

func (r rule) hasDaemonSets() bool {
	return r.hasCheck(func(c v1alpha1.Check) bool { return c.DaemonSets != nil })
}

func (r rule) hasPlainOrAgentChecks() bool {
	return r.hasCheck(func(c v1alpha1.Check) bool { return c.Test == nil })
}

// mayBeUnknown is false for a rule that goes by what the node says alone.
func (r rule) mayBeUnknown() bool {
	aged := func(c v1alpha1.ConditionRequirement) bool { return c.MaxHeartbeatAge != nil }
	return slices.ContainsFunc(r.Spec.Conditions, aged) || r.hasCheck(func(c v1alpha1.Check) bool {
		return c.Allocatable == nil && c.Expression != GoldTier
	})
}

// test is nil if the rule has none.
func (r rule) test() *v1alpha1.TestCheck {
	for _, check := range r.Spec.Checks {
		if check.Test != nil {
			return check.Test
		}
	}
	return nil
}

// testIndex returns the test's place in TestNames.
func (r rule) testIndex() (int, bool) {
	for _, check := range r.Spec.Checks {
		if check.Test != nil {
			return slices.Index(TestNames[:], check.Name), true
		}
	}
	return 0, false
}

func (r rule) attempts() int {
	if r.test() == nil {
		return 0
	}
	return 1 + int(ptr.Deref(r.test().Retries, 1))
}

// ruleVersion is a stored rule, with what the model has seen of its past.
type ruleVersion struct {
	rule
	at time.Time
	// testSeenAt is when the manager first showed that it knows of the rule's test.
	testSeenAt time.Time
}

func (m *Model) observeRule(change apiserver.Change) {
	version := &ruleVersion{rule: rule{change.After.(*v1alpha1.NodeReadinessRule)}, at: change.At}
	m.ruleVersion[version.NodeReadinessRule] = version
	stored, _ := change.Before.(*v1alpha1.NodeReadinessRule)
	before := m.ruleVersion[stored]
	if before == nil || before.Generation != version.Generation {
		m.ruleHistory[version.UID] = append(m.ruleHistory[version.UID], version)
	}
	if before == nil || version.test() == nil || before.test() == nil {
		return
	}
	was, _ := before.testIndex()
	switch is, _ := version.testIndex(); {
	case is != was:
	case !before.testSeenAt.IsZero():
		version.testSeenAt = before.testSeenAt
	case version.Status.ObservedGeneration == version.Generation:
		version.testSeenAt = change.At
	}
}

// versionsSince returns each spec that a rule has had from a moment on.
func (m *Model) versionsSince(uid types.UID, moment time.Time) (rules []rule) {
	for _, version := range slices.Backward(m.ruleHistory[uid]) {
		if rules = append(rules, version.rule); version.at.Before(moment) {
			break
		}
	}
	return rules
}

func matches(selector v1alpha1.LabelSelector, labels map[string]string) bool {
	for key, want := range selector.MatchLabels {
		if value, exists := labels[key]; !exists || value != string(want) {
			return false
		}
	}
	for _, term := range selector.MatchExpressions {
		value, met := labels[term.Key]
		if len(term.Values) > 0 {
			met = met && slices.Contains(term.Values, value)
		}
		wanted := term.Operator == metav1.LabelSelectorOpIn || term.Operator == metav1.LabelSelectorOpExists
		if met != wanted {
			return false
		}
	}
	return true
}
