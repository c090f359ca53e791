package extensions_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestExpressionOnAHiddenFieldIsInvalid(t *testing.T) {
	e := shared(t)
	images := check{Name: "cel", Expression: `node.status.images.exists(i, "agent:1" in i.names)`}
	const why = "expressions cannot see node.status.images, because the controller does not keep it"
	unknown{"images", v1alpha1.ReasonInvalidExpression, why, images, func(rule *harness.Rule) {
		e.Update(rule, func() { rule.Spec.Checks[0].Expression = "false" })
	}}.run(e)
}

func TestMessageExpression(t *testing.T) {
	e := shared(t)
	rule := checkRule("message", check{
		Name:              "gpus",
		Expression:        `int(node.status.allocatable["nvidia.com/gpu"]) >= int(node.metadata.labels.gpus)`,
		MessageExpression: `node.status.allocatable["nvidia.com/gpu"] + " of " + node.metadata.labels.gpus + " GPUs"`,
	})
	node := join(e, rule)
	e.Update(node, func() { node.Labels["gpus"] = "8" })
	patchStatus(e, node.Name, `{"allocatable":{"nvidia.com/gpu":"8"}}`)
	e.AwaitStatus(rule.Name, "a release", func(s status) bool { return s.Nodes != nil && s.Nodes.Released == 1 })
	patchStatus(e, node.Name, `{"allocatable":{"nvidia.com/gpu":"7"}}`)
	awaitUnmet(e, rule, node.Name, "7 of 8 GPUs", true)
	awaitWords(e, node.Name, v1alpha1.ReasonTaintAdded, "check gpus: 7 of 8 GPUs")
}

func TestExpressionsSeeNeitherARecheckNorAReplacementRequest(t *testing.T) {
	e := shared(t)
	rule := checkRule("blind", check{Name: "cel", Expression: `
		!node.metadata.?annotations.orValue({}).exists(key, key.endsWith("/recheck")) &&
		node.status.conditions.exists(c, c.type == "Seen") &&
		!node.status.conditions.exists(c, c.type.endsWith("/ReplacementRequested"))`})
	node := harness.NewNode(rule.Name, rule.Name)
	node.Annotations = map[string]string{v1alpha1.RecheckAnnotation: "blind"}
	node.Status.Conditions = []corev1.NodeCondition{
		testcluster.Condition("Seen", yes),
		testcluster.Condition(string(v1alpha1.NodeConditionReplacementRequested), yes),
	}
	e.Create(rule, node)
	e.AwaitStatus(rule.Name, "a release", func(s status) bool { return s.Nodes != nil && s.Nodes.Released == 1 })
	events := e.Events(node.Name, v1alpha1.ReasonTaintAdded)
	e.Must(harness.Want(len(events) == 0, "the node was held: %v", events))
}
