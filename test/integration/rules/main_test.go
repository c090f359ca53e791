// Package rules_test checks the manager and the CRD against what the base rule API
// and the compatibility contract promise.
package rules_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

type status = v1alpha1.NodeReadinessRuleStatus

const (
	yes, no = corev1.ConditionTrue, corev1.ConditionFalse
	// lull is how long a test looks on to show that something does not happen.
	lull = 2 * time.Second
	// These are spelled out, as users rely on them.
	record       = "readiness.k8s.io/record"
	markerPrefix = "readiness.k8s.io/bootstrap-completed-"
)

var foreign = corev1.Taint{Key: "example.com/foreign", Value: "theirs", Effect: corev1.TaintEffectNoSchedule}

func TestMain(m *testing.M) { harness.Main(m) }

func shared(t *testing.T) *harness.Env {
	t.Parallel()
	return harness.Shared(t)
}

// newRule selects the pool of its own name.
func newRule(name string) *harness.Rule { return harness.NewRule(name, name) }

func bootstrapRule(name string) *harness.Rule {
	rule := newRule(name)
	rule.Spec.EnforcementMode = v1alpha1.EnforcementModeBootstrapOnly
	return rule
}

// hold creates a rule and a node of its name, and waits until the one holds the other.
func hold(e *harness.Env, rule *harness.Rule) string {
	e.T.Helper()
	e.Create(rule, harness.NewNode(rule.Name, rule.Name))
	e.AwaitHeld(rule.Name, rule)
	return rule.Name
}

func equal[T any](e *harness.Env, what string, want, got T) {
	e.T.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreTypes(metav1.Time{})); diff != "" {
		e.T.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(e *harness.Env, text string, parts ...string) {
	e.T.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			e.T.Errorf("%q does not say %q", text, part)
		}
	}
}

// awaitCounts waits until the status has exactly these counts.
func awaitCounts(e *harness.Env, rule *harness.Rule, held, released int32) status {
	e.T.Helper()
	want := v1alpha1.NodeCounts{Matched: held + released, Held: held, Released: released}
	return e.AwaitStatus(rule.Name, "its counts", func(s status) bool {
		return s.Nodes != nil && *s.Nodes == want
	}).Status
}

// awaitSeen waits until the status has a node's AgentReady condition, which proves that it was decided.
func awaitSeen(e *harness.Env, rule *harness.Rule, node string, seen corev1.ConditionStatus) {
	e.T.Helper()
	e.AwaitStatus(rule.Name, "the condition of "+node, func(s status) bool {
		return slices.ContainsFunc(s.NodeEvaluations, func(n v1alpha1.NodeEvaluation) bool {
			return n.NodeName == node && n.ConditionResults[0].CurrentStatus == seen
		})
	})
}

func setTaints(e *harness.Env, name string, taints ...corev1.Taint) {
	e.T.Helper()
	node := e.Node(name)
	e.Update(node, func() { node.Spec.Taints = taints })
}

func annotated(node *corev1.Node, key, value string) *corev1.Node {
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value)
	return node
}
