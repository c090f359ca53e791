package extensions_test

import (
	"strings"
	"testing"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestALaterExpressionSeesALargeAnnotation(t *testing.T) {
	e := own(t)
	rule := checkRule("large", check{Name: "end", Expression: `node.metadata.annotations.large.endsWith("end")`})
	node := harness.NewNode(rule.Name, rule.Name, harness.TaintOf(rule))
	node.Annotations = map[string]string{"large": strings.Repeat("x", 50_000) + "end"}
	e.CreateInService(node)
	e.RunManager()
	e.Create(rule)
	e.AwaitReleased(node.Name, rule)
	if kept := e.Node(node.Name).Annotations["large"]; kept != node.Annotations["large"] {
		t.Errorf("the annotation now has %d bytes, and ends with %q", len(kept), kept[max(0, len(kept)-5):])
	}
}

func TestMissingDaemonSetsKeepTheirPodsApart(t *testing.T) {
	e := shared(t)
	there, missing := daemonSetCheck("orphaned"), daemonSetCheck("never-there")
	missing.Name = "other"
	rule := checkRule("apart", there, missing)
	gone := testcluster.NewDaemonSet("default", "orphaned", anyTaint)
	gone.UID = "gone"
	node := join(e, rule)
	runPod(e, testcluster.NewDaemonPod(gone, node.Name), yes)
	e.AwaitStatus(rule.Name, "one unmet check", func(s status) bool {
		return len(s.NodeEvaluations) == 1 && len(s.NodeEvaluations[0].Unmet) == 1 &&
			s.NodeEvaluations[0].Unmet[0].Name == missing.Name
	})
}

func TestTheEventsOfAFlappingNodeAreMergedAndLimited(t *testing.T) {
	e, rule := shared(t), harness.NewRule("flips", "flips")
	node := join(e, rule).Name
	for range 15 {
		e.SetAgent(node, no)
		e.AwaitHeld(node, rule)
		e.SetAgent(node, yes)
		e.AwaitReleased(node, rule)
	}
	merged := func() error {
		events := append(e.Events(node, v1alpha1.ReasonTaintAdded), e.Events(node, v1alpha1.ReasonTaintRemoved)...)
		count := int32(0)
		for _, event := range events {
			count += event.Count
		}
		return harness.Want(len(events) <= 3 && count == 25, "%d events count %d of 30 changes", len(events), count)
	}
	e.Eventually("the events are merged", merged)
	e.Consistently("no more come", lull, merged)
}
