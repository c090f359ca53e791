package gate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// planTests picks the one run that may start, and says how far each test is. It needs the plan's taints.
func (d *decision) planTests(rulings []ruling) {
	if !slices.ContainsFunc(rulings, func(r ruling) bool { return len(r.tests)+len(r.entry.Tests) > 0 }) {
		return
	}
	busy := slices.ContainsFunc(rulings, func(r ruling) bool {
		return r.Rule.Enforcing() && slices.ContainsFunc(r.tests, func(t test) bool {
			return t.state == TestStarting || t.state == TestRunning
		})
	})
	for i := range rulings {
		r := &rulings[i]
		for j := range r.tests {
			t, waitsFor := &r.tests[j], ""
			if t.state == TestWaiting {
				waitsFor = d.ruleObstacle(r, j)
			}
			if t.state == TestWaiting && waitsFor == "" {
				waitsFor = d.nodeObstacle(t.facts.Template, rulings, busy)
			}
			if t.state == TestWaiting && waitsFor == "" {
				t.state, busy = TestQueued, true
			}
			r.Findings[t.finding].Reason = t.reason(waitsFor)
			r.Tests = append(r.Tests, t.status())
		}
		d.planTestRuns(r, rulings)
		if !r.NoRoom {
			d.plan.TestChanges = append(d.plan.TestChanges, r.testChanges...)
		}
	}
}

// ruleObstacle says what in its own rule keeps a test from starting, if anything does.
func (d *decision) ruleObstacle(r *ruling, index int) string {
	unpassed := slices.IndexFunc(r.tests[:index], func(t test) bool { return t.outcome() != Pass })
	settled := r.entry.RebootedAt.Add(rebootSettling)
	switch {
	case r.Rule.Spec.DryRun:
		return "the dry run ends"
	case r.State == StateBypassed:
		return "the bypass ends"
	case r.NoRoom:
		return "the node's annotations are small enough for the controller to add its own"
	case !r.Held:
		return "the rule holds the node"
	case r.withoutTests != Pass:
		return "the rule's other conditions and checks pass"
	case unpassed >= 0:
		return "test " + r.tests[unpassed].check + " has passed"
	case d.now.Before(settled):
		d.wakeAt(settled)
		return "the wait after the node's reboot ends, at " + text.Moment(settled)
	case r.tests[index].facts.Problem != nil, r.tests[index].facts.Template == nil:
		return "its template and its pods can be read"
	}
	return ""
}

// nodeObstacle says what on the node keeps a test from starting, if anything does.
func (d *decision) nodeObstacle(template *corev1.PodTemplateSpec, rulings []ruling, busy bool) string {
	if Unschedulable(d.node) {
		return "the node is schedulable"
	}
	tolerations := slices.Concat(template.Spec.Tolerations, testTolerations(rulings))
	for _, taint := range d.plan.Taints {
		if IDOf(taint).Permitted() && !corev1helpers.TolerationsTolerateTaint(logr.Discard(), tolerations, &taint, true) {
			return "the taint " + IDOf(taint).String() + " is gone"
		}
	}
	if busy {
		return "another test on the node has ended"
	}
	return ""
}

// testTolerations covers the taints of the rules that only tests keep from passing. A taint that is shared with
// a rule that fails for another reason is left out: the test would blame the node for what is not ready yet.
func testTolerations(rulings []ruling) []corev1.Toleration {
	onlyTests := func(r ruling) bool { return r.Rule.Enforcing() && r.withoutTests == Pass && r.Outcome != Pass }
	var tolerations []corev1.Toleration
	for _, r := range rulings {
		taint := r.Rule.Taint
		toleration := corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists, Effect: taint.Effect}
		otherwiseHeld := slices.ContainsFunc(rulings, func(other ruling) bool {
			return other.Held && other.Rule.Taint == taint && other.withoutTests != Pass
		})
		if onlyTests(r) && !otherwiseHeld && !slices.Contains(tolerations, toleration) {
			tolerations = append(tolerations, toleration)
		}
	}
	return tolerations
}

// planTestRuns has a run for each pod that the rule's entry names.
func (d *decision) planTestRuns(r *ruling, rulings []ruling) {
	if r.Deferred || len(r.entry.Tests) == 0 {
		return
	}
	for _, check := range slices.Sorted(maps.Keys(r.entry.Tests)) {
		entry := r.entry.Tests[check]
		if entry.Result == TestResultPassed {
			continue
		}
		run := TestRun{Rule: r.Rule, Check: check, Pod: entry.podName(d.node.UID, r.Rule.UID, check)}
		i := slices.IndexFunc(r.tests, func(t test) bool { return t.check == check })
		switch {
		case entry.Result == TestResultFailed:
			run.Action = TestHalt
		case i < 0 || !r.Held || !r.Rule.Enforcing() || r.withoutTests == Fail:
			run.Action = TestStop
		case r.tests[i].state == TestQueued:
			t := &r.tests[i]
			run.Action, run.Spec, run.Problem = TestStart, t.spec, t.problem
			run.QueuedAt = latest(r.HeldSince, entry.RequeuedAt)
			run.Template, run.Tolerations = t.facts.Template, testTolerations(rulings)
		default:
			run.Action, run.Spec, run.Problem = TestKeep, r.tests[i].spec, r.tests[i].problem
		}
		d.plan.TestRuns = append(d.plan.TestRuns, run)
	}
}

func (t *test) reason(waitsFor string) string {
	switch {
	case t.state == TestNotDue:
		return "no test is needed"
	case t.state == TestPassed:
		return "passed on " + t.numbered()
	case t.state == TestFailed:
		last := TestEntry{Failure: t.entry.Failure, Output: t.status().Output}
		return "failed on " + t.numbered() + ": " + last.failure()
	case t.cause != "":
		return "unknown, because " + t.cause
	}
	progress := "is due"
	switch t.state {
	case TestWaiting:
		if waitsFor != "" {
			progress += ", and starts once " + waitsFor
		}
	case TestQueued:
		progress = "is queued"
	case TestStarting:
		progress = "is starting"
	case TestRunning:
		progress = "is running, and must end by " + text.Moment(t.entry.StartedAt.Add(t.spec.TimeoutOrDefault()))
	default:
	}
	if t.entry.Interruptions > 0 {
		progress += fmt.Sprintf(" (interruptions: %d of %d)", t.entry.Interruptions, maxInterruptions)
	}
	if t.entry.Failure != "" {
		progress += "; the last one failed: " + t.entry.failure()
	}
	return t.numbered() + " " + progress
}

func (t *test) status() TestStatus {
	status := TestStatus{
		Check: t.check, State: t.state, Attempt: int64(t.entry.Attempt), Attempts: t.attempts(), Output: t.entry.Output,
	}
	if t.pod != nil {
		status.Pod = types.NamespacedName{Namespace: t.spec.Namespace, Name: t.pod.Name}
		// A pod that timed out has its output only once it has been stopped.
		status.Output = cmp.Or(t.pod.Output, status.Output)
	}
	return status
}
