package plugin_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/recheck"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/status"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func TestALongLivedFleet(t *testing.T) {
	e := harness.New(t, testcluster.Options{})
	o := admin(e)
	e.Must(e.ApplyFiles(t.Context(), testcluster.RepoPath("config/components/replace/role.yaml")))
	lead(e)
	nodes := e.CreatePool("a", 3)
	for _, node := range nodes {
		e.SetAgent(node, corev1.ConditionTrue)
	}
	rule := harness.NewRule("agent", "a")
	rule.Spec.Quarantine, rule.Spec.MaxHeld = &v1alpha1.Quarantine{Failures: 1}, new(intstr.FromInt32(2))
	rule.Spec.Deadline = &v1alpha1.Deadline{After: metav1.Duration{Duration: time.Hour}}
	e.Create(rule)
	e.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)

	drained := e.Node("a-1")
	e.Update(drained, func() { drained.Spec.Unschedulable = true })
	e.SetAgent("a-1", corev1.ConditionFalse)
	e.SetAgent("a-0", corev1.ConditionFalse)
	e.SetAgent("a-0", corev1.ConditionTrue)
	e.AwaitTainted("a", rule, "a-0", "a-1")
	e.Create(harness.NewNode("stranded", "b", harness.TaintOf(harness.NewRule("retired", "b"))))

	t.Run("its states show", func(t *testing.T) { testFleetStates(o.in(t)) })
	t.Run("replacements show", func(t *testing.T) { testReplacementStates(o.in(t)) })
	e.Manager.Stop()
	t.Run("recheck", func(t *testing.T) { testRecheck(o.in(t)) })
	e.RunManager()
	e.AwaitTainted("a", rule, "a-1")
}

const editedQuarantineRule = `
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata: {name: agent}
spec:
  nodeSelector: {matchLabels: {pool: a}}
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/agent, effect: NoSchedule}
  conditions: [{type: example.com/AgentReady, requiredStatus: "True"}]
`

func testFleetStates(o operator) {
	o.run(0, "explain node a-0").says("agent: held", "FAIL in quarantine since",
		"failed with condition example.com/AgentReady: is False", "kubectl readiness recheck a-0 --rule agent")
	o.run(0, "explain node a-1").says("agent: held", "Cordoned:", "deadline does not apply")
	o.run(0, "nodes --held").says("a-0 Held agent", "no rule manages the taint")
	o.run(0, "status").says("1 held: in quarantine", "Unschedulable: 1 held node",
		"readiness.k8s.io/retired:NoSchedule is on 1 node: stranded")
	o.run(0, "status agent").omits("stranded")
	report := decode[status.Report](o.run(0, "status -o json"))
	equal(o.T, "quarantined", 1, report.Rules[0].Nodes.Quarantined)
	equal(o.T, "unclaimed", map[string][]string{"readiness.k8s.io/retired:NoSchedule": {"stranded"}}, report.Unclaimed)
	o.run(2, "doctor").says("rule agent has quarantined 1 node: a-0", "holds 1 unschedulable node")
	o.typing(editedQuarantineRule).run(0, "plan -f -").
		says("Keeps 2 nodes held", "1 node in quarantine, which only a recheck ends: a-0", "1 node unschedulable")
}

func testReplacementStates(o operator) {
	const file = `
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata: {name: swap}
spec:
  nodeSelector: {matchLabels: {pool: swap}}
  enforcementMode: continuous
  taint: {key: readiness.k8s.io/swap, effect: NoSchedule}
  conditions: [{type: example.com/AgentReady, requiredStatus: "True"}]
  deadline: {after: 1s, action: Replace, maxReplacements: 1}
`
	o.CreateInService(harness.NewNode("served", "swap"))
	o.Must(o.Apply(o.T.Context(), []byte(file)))
	o.Create(harness.NewNode("first", "swap"))
	o.AwaitEvent("first", v1alpha1.ReasonReplacementRequested)
	o.Create(harness.NewNode("second", "swap"))
	o.AwaitStatus("swap", "three overdue nodes",
		func(s v1alpha1.NodeReadinessRuleStatus) bool { return s.Nodes.Overdue == 3 })
	o.AwaitCondition("swap", v1alpha1.ConditionReplacementPaused, metav1.ConditionTrue, v1alpha1.ReasonBudgetUsedUp)

	o.run(0, "explain node first").says("Replacement requested:", "has asked for a replacement",
		"recheck first --rule swap")
	o.run(0, "explain node second").says("Overdue (past the deadline)", "Replacement is paused")
	o.run(0, "explain node served").says("not replaced, because it has been in service")
	o.run(0, "status swap").says("has asked for a replacement on first", "Replacement paused: 1 of 1 used")
	o.run(2, "doctor").says("rule swap reports ReplacementPaused", "has not begun, for 1 node: first")
	o.typing(file).run(0, "plan -f -").says("Replaces 2 nodes overdue, as far as maxReplacements allows: first, second")
}

// testRecheck runs while the controller is down, so that the annotations stay.
func testRecheck(o operator) {
	preview := harness.NewRule("preview", "a")
	preview.Spec.DryRun = true
	o.Create(harness.NewRule("second", "b"), harness.NewRule("third", "b"), preview, harness.NewNode("lone", "none"))
	wantPending := func(want map[string]string) {
		o.T.Helper()
		got := map[string]string{}
		for _, name := range []string{"a-0", "a-1", "a-2", "stranded", "lone"} {
			if value, pending := o.Node(name).Annotations[v1alpha1.RecheckAnnotation]; pending {
				got[name] = value
			}
		}
		equal(o.T, "pending rechecks", want, got)
	}
	for line, words := range map[string]string{
		"":                             "name the nodes",
		"a-0 -l pool=a":                "not both",
		"--selector= --rule agent":     "--selector is empty",
		"a-0 --rule=":                  "--rule is empty",
		"-l pool=(":                    "does not parse",
		"a-0 typo":                     `"typo" not found`,
		"a-0 --rule typo --rule agent": `rule "typo" not found`,
		"a-0 --rule agent --rule=*":    `rule "*" not found`,
		"--rule preview --rule agent":  "dry run",
	} {
		o.run(1, "recheck "+line).warns(words)
	}
	o.run(2, "recheck lone").says("node/lone skipped")
	o.run(2, "recheck -l pool=b --rule agent").warns("found no node")
	o.reading("reader", "nodes", v1alpha1.Resource).run(1, "recheck a-0").says("node/a-0 failed", "forbidden")
	wantPending(nil)

	o.run(0, "recheck -l kubernetes.io/hostname=a-0 -l pool=a --rule agent").says("recheck of 1 node: a-0")
	o.run(0, "recheck --rule third")
	report := decode[recheck.Report](o.run(0, "recheck stranded a-1 --rule second --rule agent -o json"))
	equal(o.T, "report", []recheck.Node{
		{Name: "a-1", Rules: []string{"agent"}}, {Name: "stranded", Rules: []string{"second"}},
	}, report.Nodes)
	wantPending(map[string]string{"a-0": "agent", "a-1": "agent,second", "stranded": "agent,second,third"})
	o.run(0, "recheck a-1")
	o.run(0, "recheck a-1 --rule agent")

	o.run(0, "explain node a-0").says("not started the recheck of agent", "has not removed the taint yet")
	o.run(2, "doctor").says("still has to recheck 3 nodes")
	// A release leaves the recheck to the controller.
	o.run(0, "release a-1 --for 1s")
	wantPending(map[string]string{"a-0": "agent", "a-1": "*", "stranded": "agent,second,third"})
}
