package faults_test

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
)

// This is what the rules mean, as far as the model test uses them. It shares no code with the controller.

// model is the rules that exist at one moment.
type model []*harness.Rule

const (
	inZoneA = `node.metadata.labels.zone == "a"`
	// foreignKeys lists a node's other taints. It is written together with them.
	foreignKeys = "example.com/foreign"
)

func selects(rule *harness.Rule, node *corev1.Node) bool {
	return node.Labels["pool"] == string(rule.Spec.NodeSelector.MatchLabels["pool"])
}

func passes(rule *harness.Rule, node *corev1.Node) bool {
	met := 0
	for _, want := range rule.Spec.Conditions {
		if slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return string(c.Type) == want.Type && c.Status == want.RequiredStatus
		}) {
			met++
		}
	}
	enough := met == len(rule.Spec.Conditions) || met > 0 && rule.Spec.ConditionPolicy == v1alpha1.ConditionPolicyAnyOf
	return enough && (len(rule.Spec.Checks) == 0 || node.Labels["zone"] == "a")
}

func inForce(rule *harness.Rule, node *corev1.Node) bool {
	return selects(rule, node) && !rule.Spec.DryRun && node.Annotations[v1alpha1.BypassAnnotation] == ""
}

func markerOf(rule *harness.Rule) string { return v1alpha1.CompletionMarkerPrefix + string(rule.UID) }

func (m model) holds(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(m, func(rule *harness.Rule) bool {
		return rule.Spec.Taint.Key == key && inForce(rule, node) && !passes(rule, node) &&
			node.Annotations[markerOf(rule)] == ""
	})
}

func (m model) completes(node *corev1.Node, marker string) bool {
	return slices.ContainsFunc(m, func(rule *harness.Rule) bool {
		return markerOf(rule) == marker && rule.Spec.EnforcementMode == v1alpha1.EnforcementModeBootstrapOnly &&
			inForce(rule, node) && passes(rule, node)
	})
}

func keysOf(node *corev1.Node) (ours, foreign []string) {
	for _, taint := range node.Spec.Taints {
		if strings.HasPrefix(taint.Key, v1alpha1.TaintPrefix) {
			ours = append(ours, taint.Key)
		} else {
			foreign = append(foreign, taint.Key)
		}
	}
	return ours, foreign
}

// checkEnd says how a node differs from where it must end up.
func (m model) checkEnd(node *corev1.Node) error {
	keys, _ := keysOf(node)
	for _, key := range keys {
		if !m.holds(node, key) {
			return fmt.Errorf("%s keeps %s: %s", node.Name, key, show(node))
		}
	}
	for _, rule := range m {
		if key := rule.Spec.Taint.Key; m.holds(node, key) && !slices.Contains(keys, key) {
			return fmt.Errorf("%s lacks %s: %s", node.Name, key, show(node))
		}
		if m.completes(node, markerOf(rule)) && node.Annotations[markerOf(rule)] == "" {
			return fmt.Errorf("%s lacks the marker of %s: %s", node.Name, rule.Name, show(node))
		}
	}
	return nil
}

// checkStep says what is wrong with one write to a node. The controller may have
// gone by the rules of any of the given moments, but must have gone by this node.
func checkStep(moments []model, before, after *corev1.Node) error {
	had, _ := keysOf(before)
	has, foreign := keysOf(after)
	if strings.Join(foreign, ",") != after.Annotations[foreignKeys] {
		return fmt.Errorf("%s has the wrong foreign taints: %s", after.Name, show(after))
	}
	for _, key := range slices.Concat(had, has) {
		held := slices.Contains(has, key)
		hasCause := slices.ContainsFunc(moments, func(m model) bool { return m.holds(before, key) == held })
		if held != slices.Contains(had, key) && !hasCause {
			return fmt.Errorf("%s of %s changed with no cause, from %s to %s",
				key, after.Name, show(before), show(after))
		}
	}
	for key := range after.Annotations {
		marked := strings.HasPrefix(key, v1alpha1.CompletionMarkerPrefix) && before.Annotations[key] == ""
		if marked && !slices.ContainsFunc(moments, func(m model) bool { return m.completes(before, key) }) {
			return fmt.Errorf("%s was marked with no cause, from %s to %s", after.Name, show(before), show(after))
		}
	}
	return nil
}

func show(node *corev1.Node) string {
	var conditions []string
	for _, c := range node.Status.Conditions {
		conditions = append(conditions, fmt.Sprint(c.Type, "=", c.Status))
	}
	return fmt.Sprint("\n", node.Labels, conditions, node.Spec.Taints, node.Annotations, "\n")
}
