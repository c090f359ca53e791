package gate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

const (
	// maxInterruptions of one attempt make it a failed one, as the test may be what breaks the node.
	maxInterruptions = 3
	// abortedPodWait, from a pod's creation, paces the pods of a kubelet that ends each one at once.
	abortedPodWait = 20 * time.Second
	// schedulingWait is how long a pod may be unschedulable unremarked. The scheduler may not yet have seen
	// the write that let the test start.
	schedulingWait = 10 * time.Second
)

// attempt moves one test's entry on, by what its pod has done.
type attempt struct {
	*test
	d *decision
	r *ruling
}

// followTest brings a test that has an entry up to date.
func (d *decision) followTest(r *ruling, t *test, check v1alpha1.Check) {
	if t.entry.Result != TestResultPassed {
		t.facts = d.testFacts(r.Rule, check)
	}
	a := attempt{t, d, r}
	a.findPod()
	if t.entry.due() {
		a.advance()
		a.findPod()
	}
	t.state = a.currentState()
	if t.state.Due() {
		a.findCause()
	}
}

func (d *decision) testFacts(rule *Rule, check v1alpha1.Check) TestFacts {
	if d.facts.Observer != nil {
		if seen := d.facts.Observer.Observe(rule, check, &Subject{Node: d.node, Now: d.now}); seen.Test != nil {
			return *seen.Test
		}
	}
	return TestFacts{Problem: &Problem{Cause: "the test's pods are not observed"}}
}

func (a attempt) podName() string { return a.entry.podName(a.d.node.UID, a.r.Rule.UID, a.check) }

func (a attempt) findPod() {
	a.pod = nil
	if !a.facts.PodsKnown || len(a.facts.Pods) == 0 {
		return
	}
	name := a.podName()
	if i := slices.IndexFunc(a.facts.Pods, func(pod *TestPod) bool { return pod.Name == name }); i >= 0 {
		a.pod = a.facts.Pods[i]
	}
}

func (a attempt) advance() {
	rebooted := a.noticeReboot()
	started := !a.entry.StartedAt.IsZero()
	gone := a.facts.PodsKnown && (a.pod == nil || a.pod.Phase == TestPodDeleted)
	switch {
	case !started && (gone || a.pod == nil):
		if rebooted {
			// There may be a pod that the watch has not shown yet.
			a.entry.startOver(a.d.now)
		}
	case rebooted:
		a.interrupt("the node rebooted")
	case gone:
		a.retry("pod " + a.podName() + " was deleted")
	case a.r.withoutTests == Fail:
		a.interrupt(a.r.firstFailure())
	case a.pod != nil:
		a.readPod()
	}
}

// noticeReboot works with and without rearmOnReboot.
func (a attempt) noticeReboot() bool {
	was, is := a.entry.BootID, a.d.node.Status.NodeInfo.BootID
	changed := was != "" && is != "" && was != is
	if changed {
		a.entry.BootID = is
	}
	return changed || a.r.rebooted
}

// firstFailure names a requirement, other than a test, that fails.
func (r *ruling) firstFailure() string {
	for _, finding := range r.Unmet() {
		if finding.Outcome == Fail {
			return finding.String()
		}
	}
	return "another requirement failed"
}

func (a attempt) readPod() {
	timeout := a.spec.TimeoutOrDefault()
	switch a.pod.Phase {
	case TestPodPending:
		if a.reached(a.pod.Created.Add(timeout)) {
			a.requeue(cmp.Or(a.pod.Detail, "it was not running within "+text.Duration(timeout)))
		}
	case TestPodRunning:
		a.watchRunning(timeout)
	case TestPodSucceeded:
		if a.overran(timeout) {
			a.fail("it did not end within " + text.Duration(timeout))
		} else {
			a.pass()
		}
	case TestPodFailed:
		a.fail(a.pod.Detail)
	case TestPodLost:
		a.interrupt("its containers were lost, as in a reboot")
	case TestPodAborted:
		a.replaceAborted(timeout)
	case TestPodDeleted:
	}
}

// overran is for a pod that may have ended while nobody watched. Its own times are in whole seconds, and by the
// node's clock, which may have jumped. So they count only once the timeout has passed by ours.
func (a attempt) overran(timeout time.Duration) bool {
	start := cmp.Or(a.entry.StartedAt, a.pod.Created)
	return a.pod.Took > timeout+time.Second && a.d.now.After(start.Add(timeout))
}

func (a attempt) watchRunning(timeout time.Duration) {
	if a.entry.StartedAt.IsZero() {
		a.entry.StartedAt, a.entry.BootID = stamp(a.d.now), a.d.node.Status.NodeInfo.BootID
		a.entry.Cause, a.entry.RequeuedAt = "", time.Time{}
	}
	switch {
	case !a.reached(a.entry.StartedAt.Add(timeout)):
	case a.pod.Detail != "": // An init container ran, and a later one cannot start.
		a.requeue(a.pod.Detail)
	default:
		a.fail("it did not end within " + text.Duration(timeout))
	}
}

func (a attempt) replaceAborted(timeout time.Duration) {
	switch {
	case !a.reached(a.pod.Created.Add(min(timeout, abortedPodWait))):
	case a.pod.Started:
		a.retry("pod " + a.pod.Name + ": " + a.pod.Detail)
	default:
		a.requeue(a.pod.Detail)
	}
}

// reached says whether a moment has come, and if not has the node decided again then.
func (a attempt) reached(moment time.Time) bool {
	if a.d.now.Before(moment) {
		a.d.wakeAt(moment)
		return false
	}
	return true
}

func (a attempt) pass() {
	a.report(v1alpha1.ReasonTestPassed, "passed on "+a.numbered())
	a.entry = TestEntry{DueAt: a.entry.DueAt, Attempt: a.entry.Attempt, Result: TestResultPassed}
}

func (a attempt) fail(how string) {
	next := TestEntry{DueAt: a.entry.DueAt, Attempt: a.entry.Attempt, Failure: text.Plain(how, testMessageLimit)}
	if a.pod != nil {
		next.Output = text.Plain(a.pod.Output, testMessageLimit)
	}
	a.report(v1alpha1.ReasonTestFailed, "failed on "+a.numbered()+": "+next.failure())
	if next.Attempt > a.spec.Retries {
		next.Result = TestResultFailed
	} else {
		next.Attempt, next.BootID = next.Attempt+1, a.entry.BootID
	}
	a.entry = next
}

// interrupt counts only against a pod that has run, as no other can have broken the node.
func (a attempt) interrupt(why string) {
	if a.entry.StartedAt.IsZero() && !a.pod.Started {
		a.entry.startOver(a.d.now)
		return
	}
	if a.entry.Interruptions >= maxInterruptions-1 {
		a.fail(fmt.Sprintf("it was interrupted %d times, most recently by this: %s", maxInterruptions, why))
		return
	}
	a.report(v1alpha1.ReasonTestInterrupted, "was interrupted, and starts over: "+why)
	a.entry.Interruptions, a.entry.Cause = a.entry.Interruptions+1, ""
	a.entry.startOver(a.d.now)
}

// retry starts over, at no cost to the node and from its place in the queue.
func (a attempt) retry(cause string) {
	a.report(v1alpha1.ReasonTestRequeued, "has no result, and starts over: "+cause)
	a.entry.Cause, a.entry.RequeuedAt = text.Plain(cause, testMessageLimit), time.Time{}
	a.entry.startOver(a.d.now)
}

// requeue is retry for a pod that did not get to run. Other nodes go first.
func (a attempt) requeue(cause string) {
	a.retry("the last pod did not start: " + cause)
	a.entry.RequeuedAt = stamp(a.d.now)
}

func (a attempt) report(reason, what string) {
	change := TestChange{
		Reason: reason, Rule: a.r.Rule.Name, Check: a.check,
		Message: fmt.Sprintf("Test '%s' of rule '%s' %s", a.check, a.r.Rule.Name, what),
	}
	switch {
	case a.pod != nil && a.pod.Took > 0:
		change.Took = a.pod.Took
	case !a.entry.StartedAt.IsZero():
		change.Took = max(0, a.d.now.Sub(a.entry.StartedAt))
	}
	a.r.testChanges = append(a.r.testChanges, change)
}

func (a attempt) currentState() TestState {
	switch {
	case a.entry.Result == TestResultPassed:
		return TestPassed
	case a.entry.Result == TestResultFailed:
		return TestFailed
	case !a.entry.StartedAt.IsZero():
		return TestRunning
	case a.pod != nil:
		return TestStarting
	}
	return TestWaiting
}

// findCause looks for what holds a due run up, and is not the node's fault.
func (a attempt) findCause() {
	refusal := a.d.facts.TestRefusal
	switch {
	case !a.facts.PodsKnown, a.pod == nil && a.facts.Problem != nil:
		a.cause = a.facts.Problem.Cause // The rule has this problem from the observer already.
	case a.podIsHeldUp():
		a.cause = "pod " + a.pod.Name + ": " + a.pod.Detail
		if a.pod.Phase == TestPodPending || a.pod.Phase == TestPodRunning {
			a.problem = a.notStarting()
		}
	case !a.r.WasHeld:
		// What is left concerns earlier pods. It must not keep a node in service from the hold that its run needs.
	case a.pod == nil && refusal != nil && refusal.Pod == a.podName():
		a.cause, a.problem = refusal.Cause, &refusal.Problem
	case a.entry.Cause != "":
		a.cause = a.entry.Cause
		if !a.entry.RequeuedAt.IsZero() {
			a.problem = a.notStarting()
		}
	}
}

func (a attempt) podIsHeldUp() bool {
	if a.pod == nil || a.pod.Detail == "" {
		return false
	}
	return !a.pod.Unscheduled || a.reached(a.pod.Created.Add(schedulingWait))
}

func (a attempt) notStarting() *Problem {
	return &Problem{
		Reason: v1alpha1.ReasonTestPodNotStarting, Check: a.check,
		Cause: "on node " + a.d.node.Name + ", " + a.cause,
		Fix:   "check PodTemplate " + a.spec.Namespace + "/" + a.spec.PodTemplate,
	}
}

func (t *test) attempts() int64 { return max(int64(t.spec.Retries)+1, int64(t.entry.Attempt)) }

func (t *test) numbered() string {
	return fmt.Sprintf("attempt %d of %d", t.entry.Attempt, t.attempts())
}

func (e TestEntry) failure() string {
	if e.Output == "" {
		return e.Failure
	}
	return e.Failure + ": " + e.Output
}
