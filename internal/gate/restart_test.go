package gate_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
)

func needsDevices(s *source) {
	s.Spec.Checks = append(s.Spec.Checks, v1alpha1.Check{Name: "gpus", ResourceSlice: &v1alpha1.ResourceSliceCheck{}})
}

// pools gives the node an x for each pool whose devices suffice, or an o for one whose devices do not.
func pools(marks string) nodeOption { return func(n *corev1.Node) { n.Labels["pools"] = marks } }

func TestARestartIsNoFailure(t *testing.T) {
	const minute = gate.RestartTime
	ready, gone := pod("old", gate.Pass), pod("", "")
	evicting := step{rules: with(aRule("a", evicts, needsPod)), node: does(passes, ready)}
	devices := func(options ...ruleOption) step {
		return step{rules: with(aRule("a", append(options, needsDevices)...)), node: does(passes, pools("xx"))}
	}
	play(t, map[string][]step{
		"an agent's pod is replaced under NoExecute": {
			evicting,
			{node: does(gone), grant: true, due: minute},
			{at: time.Second, node: does(pod("new", gate.Fail)), grant: true, due: minute},
			{at: 5 * time.Second, node: does(pod("new", gate.Pass)), grant: true},
		},
		"it does not come back": {
			evicting, {node: does(gone), grant: true, due: minute}, {at: minute, grant: true, want: "a [record] +a"},
		},
		"a pod that crashes gets no time":    {evicting, {node: does(pod("old", gate.Fail)), grant: true, want: "a [record] +a"}},
		"nor does another failure meanwhile": {evicting, {node: does(gone, fails), grant: true, want: "a [record] +a"}},
		"NoSchedule does not wait for a pod": {
			{rules: with(aRule("a", needsPod)), node: does(passes, ready)}, {node: does(gone), want: "a [record] +a"},
		},
		"ResourceSlices vanish pool by pool, and count for no quarantine": {
			devices(quarantine(1)),
			{node: does(pools("o")), due: minute},
			{at: time.Second, node: does(pools("")), due: minute},
			{at: 5 * time.Second, node: does(pools("xx"))},
		},
		"a device that is lost gets no time": {devices(), {node: does(pools("xo")), want: "a [record] +a"}},
		"holdAfter takes the minute's place": {devices(holdAfter(time.Second)), {node: does(pools("")), due: time.Second}},
		"a joining node gets no time":        {{rules: devices().rules, node: does(passes, joining), want: "a [record] +a"}},
	})
}

func TestWhatIsNotTheNodesFaultCountsForNoQuarantine(t *testing.T) {
	ready, crashed := pod("p", gate.Pass), pod("p", gate.Fail)
	lost, back := reports("Ready", corev1.ConditionUnknown, 0), reports("Ready", corev1.ConditionTrue, 0)
	healthy := step{rules: with(aRule("a", quarantine(1), needsPod, needsDevices)), node: does(passes, ready, pools("x"))}
	play(t, map[string][]step{
		"a condition that is Unknown": {
			healthy,
			{node: does(reports(agent, corev1.ConditionUnknown, 0)), want: "a [record] +a"},
			{node: does(passes), want: "-a"},
		},
		"but one that turns False afterwards does": {
			healthy,
			{node: does(reports(agent, corev1.ConditionUnknown, 0)), want: "a [record] +a"},
			{node: does(fails), want: "a [record] quarantine:a"},
		},
		"a node that is not Ready, and not tainted for that yet": {
			healthy,
			{node: does(lost, crashed), want: "a [record] +a"},
			{node: does(back), want: "a [record]"},
			{node: does(ready), want: "-a"},
		},
		"a pod that is seen to fail before the node is": {
			healthy,
			{node: does(crashed), unwritten: true, want: "a [record] quarantine:a +a"},
			{node: does(lost), want: "a [record] +a"},
			{node: does(back, ready), want: "-a"},
		},
		"a device that is seen to go before its agent is": {
			healthy,
			{node: does(pools("o")), unwritten: true, want: "a [record] quarantine:a +a"},
			{node: does(pod("", "")), want: "a [record] +a"},
			{node: does(pod("next", gate.Pass), pools("x")), want: "-a"},
		},
	})
}

func TestTheMarksOfMaintenanceMakeANodeUnschedulable(t *testing.T) {
	withTaint := func(key string) nodeOption {
		return ensure(corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
	}
	for name, tc := range map[string]struct {
		mark nodeOption
		want bool
	}{
		"Karpenter reboots it":     {withTaint("karpenter.sh/rebooting"), true},
		"medik8s remediates it":    {withTaint("remediation.medik8s.io/self-node-remediation"), true},
		"medik8s fences it":        {withTaint("remediation.medik8s.io/fence-agents-remediation"), true},
		"kured reboots it":         {annotated("weave.works/kured-reboot-in-progress", "2030"), true},
		"it is being drained":      {reports("DrainInProgress", corev1.ConditionTrue, 0), true},
		"its maintenance is over":  {reports("MaintenanceInProgress", corev1.ConditionFalse, 0), false},
		"maintenance is yet to be": {reports("MaintenancePlanned", corev1.ConditionTrue, 0), false},
	} {
		node := aNode(tc.mark)
		if got := marks.Unschedulable(node); got != tc.want || gate.Digest(node) == gate.Digest(aNode()) {
			t.Errorf("%s: got unschedulable %t, or a digest that does not show it", name, got)
		}
	}
}
