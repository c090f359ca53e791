package gate

import (
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// queueTests picks the one test that the node is ready for, and says which must stop. It needs the plan's taints.
func (d *decision) queueTests(rulings []ruling) {
	occupied := slices.ContainsFunc(rulings, func(r ruling) bool {
		return slices.ContainsFunc(r.Tests, func(t TestStatus) bool { return t.State.UnderWay() })
	})
	for i := range rulings {
		r := &rulings[i]
		for j := range r.Tests {
			test := &r.Tests[j]
			r.noteStop(test)
			if test.State.Due() {
				test.Tolerations = testTolerations(rulings, test)
			}
			if test.State != TestWaiting {
				continue
			}
			obstacle := d.ruleObstacle(r, j)
			if obstacle == "" {
				obstacle = d.nodeObstacle(test, occupied)
			}
			if obstacle == "" {
				test.State = TestQueued
				occupied = true
			}
			r.findingOf(test.Check).describeWait(obstacle)
		}
	}
	d.offerNode(rulings, occupied)
}

func (f *Finding) describeWait(obstacle string) {
	switch {
	case f.Outcome == Unknown:
	case obstacle == "":
		f.Reason += " is queued" + f.Afterword
	default:
		f.Reason += " is due, and starts once " + obstacle + f.Afterword
	}
}

func (r *ruling) noteStop(test *TestStatus) {
	switch {
	case !test.State.Due():
	case !r.Held:
		test.Stop = "the rule does not hold the node"
	case r.withoutTests == Fail:
		test.Stop = r.firstFailure()
		test.Interrupts = true
	case test.Work != "":
		test.Stop = "the node has work: " + test.Work
	}
}

// firstFailure names a requirement, other than a test, that fails.
func (r *ruling) firstFailure() string {
	for _, finding := range r.Unmet() {
		if finding.Outcome == Fail && finding.Test == nil {
			return finding.String()
		}
	}
	return "another requirement failed"
}

// ruleObstacle says what in its own rule keeps a test from starting, if anything does.
func (d *decision) ruleObstacle(r *ruling, index int) string {
	test := &r.Tests[index]
	unpassed := slices.IndexFunc(r.Tests[:index], func(t TestStatus) bool { return t.State.Due() || t.State == TestFailed })
	settled := r.entry.RebootedAt.Add(rebootSettling)
	switch {
	case r.Rule.Spec.DryRun:
		return "the dry run ends"
	case r.State == StateBypassed:
		return "the bypass ends"
	case !r.Held && r.State != StateBusy:
		return "the rule holds the node"
	case r.withoutTests != Pass:
		return "the rule's other conditions and checks pass"
	case unpassed >= 0:
		return "test " + r.Tests[unpassed].Check + " has passed"
	case test.Work != "":
		return "the node's work has ended: " + test.Work
	case !r.Held:
		return "the node is idle for all of the rule's tests"
	case d.now.Before(settled):
		d.wakeAt(settled)
		return "the wait after the node's reboot ends, at " + text.Moment(settled)
	}
	return test.Obstacle
}

// nodeObstacle says what on the node keeps a test from starting, if anything does.
func (d *decision) nodeObstacle(test *TestStatus, occupied bool) string {
	node := *d.node
	node.Spec.Unschedulable = node.Spec.Unschedulable && test.Entry.Cause != record.CauseRecheck
	if marks.Unschedulable(&node) {
		return "the node is schedulable"
	}
	tolerations := slices.Concat(test.Template.Spec.Tolerations, test.Tolerations)
	for _, taint := range d.plan.Taints {
		if record.IDOf(taint).Permitted() && !corev1helpers.TolerationsTolerateTaint(logr.Discard(), tolerations, &taint, true) {
			return "the taint " + record.IDOf(taint).String() + " is gone"
		}
	}
	if occupied {
		return "another test on the node has ended"
	}
	return ""
}

// testTolerations covers the taints of the rules that only tests keep from passing. A taint that is shared with
// a rule that fails for another reason is left out: the test would blame the node for what is not ready yet.
func testTolerations(rulings []ruling, test *TestStatus) []corev1.Toleration {
	var tolerations []corev1.Toleration
	tolerate := func(taint record.TaintID) {
		toleration := corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists, Effect: taint.Effect}
		if !slices.Contains(tolerations, toleration) {
			tolerations = append(tolerations, toleration)
		}
	}
	for _, r := range rulings {
		onlyTests := r.Rule.Enforcing() && r.withoutTests == Pass && (r.Outcome != Pass || r.staysAsPartner())
		otherwiseHeld := slices.ContainsFunc(rulings, func(other ruling) bool {
			return other.Held && other.Rule.Taint == r.Rule.Taint && other.withoutTests != Pass
		})
		if onlyTests && !otherwiseHeld {
			tolerate(r.Rule.Taint)
		}
	}
	if test.Entry.Cause == record.CauseRecheck { // So that a node can be tested before it is uncordoned.
		tolerate(record.TaintID{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	return tolerations
}
