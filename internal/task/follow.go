package task

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// The wait after an unknown result grows fourfold with each one in a row.
const firstBackOff, longestBackOff = 2 * time.Second, 5 * time.Minute

// TestFacts is what is known for one test on one node, beside the node.
type TestFacts struct {
	// Ledger and Template are nil if they cannot be had.
	Ledger   *Ledger
	Template *Template
	// Work names the pods that keep the node from being idle, and Evictable those that a hold would evict.
	Work, Evictable string
	// Problem says why some of these cannot be had.
	Problem *gate.Problem
	// CannotMakeWay says why the test may not run on a node that is not tainted for it.
	CannotMakeWay *gate.Problem
}

// follower is the working state of one call of Follow.
type follower struct {
	TestFacts
	rule    *gate.Rule
	check   v1alpha1.Check
	subject *gate.Subject
	report  gate.TestReport
	// latest is the last task of the entry's attempt, or nil.
	latest *Task
}

// Follow is the answer to a test check: it brings the node's entry up to date with the test's tasks.
func Follow(rule *gate.Rule, check v1alpha1.Check, subject *gate.Subject, facts TestFacts) gate.Observation {
	f := &follower{TestFacts: facts, rule: rule, check: check, subject: subject}
	f.report = gate.TestReport{Entry: subject.Test}
	if f.Template != nil {
		f.compareWithTemplate()
	}
	if f.report.Entry.Passes() {
		f.takeUntaintedResult()
	} else {
		f.takeResult()
	}
	seen := f.observe()
	seen.Test = &f.report
	return seen
}

// compareWithTemplate voids the failures under another pod spec. A result that names none gets the present one.
func (f *follower) compareWithTemplate() {
	f.report.Template = f.Template.PodTemplateSpec
	f.report.PodSpec = f.Template.Under(f.check.Test)
	f.report.TemplateDigest = f.Template.PodSpec
	entry := &f.report.Entry
	hasFailed := entry.Failure != "" || entry.Result == record.TestResultFailed
	switch {
	case entry.PodSpec == "" && hasFailed:
		entry.PodSpec = f.report.PodSpec
		entry.EndedAt = f.subject.Now
	case entry.PodSpec == "" && entry.Result == record.TestResultPassed:
		entry.PodSpec = f.report.PodSpec
	case hasFailed && entry.PodSpec != f.report.PodSpec && !f.subject.Spent:
		*entry = entry.Again(entry.Cause, f.subject.Now)
	}
}

func (f *follower) findLatest() {
	f.latest = nil
	if node := f.subject.Node; f.Ledger != nil {
		f.latest = f.Ledger.latest(node.Name, attemptOf(node.UID, f.rule.UID, f.check.Name, f.report.Entry))
	}
}

// takeResult brings an entry that does not pass up to date.
func (f *follower) takeResult() {
	f.findLatest()
	if !f.report.Entry.Due() {
		return
	}
	if f.latest != nil {
		f.takeLatest()
	}
	if f.check.Test.Pair != nil && f.report.Entry.Due() && f.Ledger != nil && !f.underWay() {
		f.judgeInPairs()
	}
}

func (f *follower) underWay() bool { return f.latest != nil && !f.latest.Status.Phase.Finished() }

func (f *follower) takeLatest() {
	entry, run := &f.report.Entry, f.latest.Spec.Test
	void := f.Template != nil && run.PodSpec != f.report.PodSpec
	switch phase := f.latest.Status.Phase; {
	case phase == v1alpha1.TaskSucceeded && !rebooted(f.latest, f.subject.Node.Status.NodeInfo.BootID):
		f.takePass(f.latest)
	case phase == v1alpha1.TaskFailed && !void:
		entry.PodSpec = run.PodSpec
		entry.EndedAt = EndedAt(f.latest)
		entry.Failure = cmp.Or(f.latest.Status.Result, "its task failed")
		entry.Doubtful = f.latest.Status.Reason == v1alpha1.TaskOutlier && !f.hasPeerLabel()
		f.report.Ended = "failed on " + f.attempt() + withPartner(f.latest) + ": " + entry.Failure
		if run.Partner != nil {
			f.noteFailedRun()
		} else if int64(entry.Attempt) >= f.check.Test.Attempts() {
			entry.Result = record.TestResultFailed
			return
		}
		entry.Attempt++
		f.findLatest()
	}
}

func (f *follower) takePass(t *Task) {
	entry := &f.report.Entry
	f.report.Ended = "passed on " + f.attempt() + withPartner(t)
	*entry = record.TestEntry{
		Result: record.TestResultPassed, DueAt: entry.DueAt, Attempt: entry.Attempt,
		PodSpec: t.Spec.Test.PodSpec, EndedAt: EndedAt(t),
	}
}

func (f *follower) hasPeerLabel() bool {
	return slices.ContainsFunc(f.check.Test.PeerLabelsOrDefault(), func(key string) bool {
		_, has := f.subject.Node.Labels[key]
		return has
	})
}

func withPartner(t *Task) string {
	if t.Spec.Partner == "" {
		return ""
	}
	return ", with node " + t.Spec.Partner
}

func rebooted(t *Task, bootID string) bool {
	return t.Spec.BootID != "" && bootID != "" && t.Spec.BootID != bootID
}

func (f *follower) attempt() string {
	attempt := f.report.Entry.Attempt
	if f.check.Test.Pair != nil {
		return fmt.Sprintf("run %d", attempt)
	}
	return fmt.Sprintf("attempt %d of %d", attempt, max(int64(attempt), f.check.Test.Attempts()))
}

func (f *follower) observe() gate.Observation {
	entry := &f.report.Entry
	if entry.Passes() {
		return f.observePassing()
	}
	if f.latest != nil {
		f.nameLatest()
	}
	if entry.Result == record.TestResultFailed {
		f.report.State = gate.TestFailed
		if entry.ConfirmedBy == "" && f.Ledger != nil {
			entry.ConfirmedBy = f.Ledger.confirms(entry, MachineType(f.subject.Node))
		}
		return gate.Observation{
			Outcome: gate.Fail, Reason: "failed on " + f.attempt() + ": " + entry.Failure, Cause: "the test failed",
		}
	}
	f.report.Work = cmp.Or(f.Work, f.Evictable)
	if f.underWay() {
		return f.observeActive()
	}
	return f.observeWaiting()
}

func (f *follower) nameLatest() {
	f.report.Task = f.latest.Name
	status := f.latest.Status
	keptForLogs := status.Phase == v1alpha1.TaskFailed && f.report.Entry.Result == record.TestResultFailed &&
		f.latest.Spec.Partner == ""
	if keptForLogs || !status.Phase.Finished() && status.Reason != v1alpha1.TaskPodRefused {
		f.report.Pod = PodOf(f.latest)
	}
}

func (f *follower) observeActive() gate.Observation {
	status, progress := f.latest.Status, "is starting"
	f.report.State = gate.TestStarting
	if status.Phase == v1alpha1.TaskRunning {
		f.report.State = gate.TestRunning
		progress = "is running"
	}
	if status.Reason == v1alpha1.TaskAwaitingPeers {
		progress = "waits for " + status.WaitingFor
	} else if status.WaitingFor != "" && status.Reason != v1alpha1.TaskTimedOut {
		return f.unknown(status.Reason, status.WaitingFor)
	}
	return gate.Observation{
		Outcome: gate.Fail, Reason: f.attempt() + " " + progress + withPartner(f.latest) + f.afterword(),
		Cause: "the test " + progress,
	}
}

func (f *follower) observeWaiting() gate.Observation {
	f.report.State = gate.TestWaiting
	if f.Problem != nil {
		f.report.Obstacle = "all that it needs can be read"
		return f.unknown("", f.Problem.Cause) // The rule has this problem already.
	}
	if problem := refusedUnderKarpenter(f.check, f.Template, f.subject.Node); problem != nil {
		f.report.Obstacle = "its template is corrected"
		return gate.Observation{Outcome: gate.Unknown, Reason: "unknown, because " + problem.Cause, Problem: problem}
	}
	// A setback must not keep a node in service from the hold that its run needs.
	if !f.subject.Held {
		return gate.Observation{Outcome: gate.Fail, Reason: f.attempt(), Afterword: f.afterword()}
	}
	if seen, setBack := f.observeSetback(); setBack && f.aloneSince().IsZero() {
		return seen
	}
	return f.observeQueued()
}

// observeSetback says whether the last result was unknown, and keeps the next run from starting too soon.
func (f *follower) observeSetback() (seen gate.Observation, setBack bool) {
	next := afterSetback(f.latest, f.report.PodSpec)
	if next.IsZero() {
		return seen, false
	}
	seen = f.unknown(f.latest.Status.Reason, f.latest.Status.Result)
	if f.subject.Now.Before(next) {
		f.report.Obstacle = "the wait after an unknown result ends, at " + text.Moment(next)
		seen.Due = next
	}
	return seen, true
}

// afterSetback returns the earliest time for the run that follows a task, or zero if its result was not unknown.
func afterSetback(t *Task, podSpec string) time.Time {
	if setbacks := setbacksUpTo(t, podSpec); setbacks > 0 {
		return EndedAt(t).Add(backOff(setbacks))
	}
	return time.Time{}
}

func backOff(times int32) time.Duration {
	return min(firstBackOff<<(2*min(max(times-1, 0), 10)), longestBackOff)
}

// setbacksUpTo counts the unknown results in a row that end with a task, which may be nil. A new pod spec forgets them.
func setbacksUpTo(t *Task, podSpec string) int32 {
	setbacks := []v1alpha1.TaskReason{
		v1alpha1.TaskPodRefused, v1alpha1.TaskPodNotStarting, v1alpha1.TaskPodRemoved, v1alpha1.TaskBadMeasurement,
	}
	if t == nil || t.Status.Phase != v1alpha1.TaskCanceled || t.Spec.Test.PodSpec != podSpec ||
		!slices.Contains(setbacks, t.Status.Reason) {
		return 0
	}
	return max(0, t.Spec.Test.Setbacks) + 1
}

// interruptionsUpTo counts those of an attempt, up to a task that may be nil.
func interruptionsUpTo(t *Task) int32 {
	switch {
	case t == nil || t.Spec.Test.Attempt == 0:
		return 0
	case t.Status.Reason == v1alpha1.TaskInterrupted:
		return t.Spec.Test.Interruptions + 1
	}
	return t.Spec.Test.Interruptions
}

func (f *follower) afterword() (words string) {
	if interruptions := interruptionsUpTo(f.latest); interruptions > 0 {
		words = fmt.Sprintf(" (interruptions: %d of %d)", interruptions, maxInterruptions)
	}
	if failure := f.report.Entry.Failure; failure != "" {
		words += "; the last one failed: " + failure
	}
	return words
}

// unknown gives the rule a problem too, where a person may have to act.
func (f *follower) unknown(reason v1alpha1.TaskReason, cause string) gate.Observation {
	seen := gate.Observation{Outcome: gate.Unknown, Reason: "unknown, because " + cause}
	switch reason {
	case v1alpha1.TaskPodRefused:
		seen.Problem = new(PodRefused(f.check, cause))
	case v1alpha1.TaskBadMeasurement:
		seen.Problem = &gate.Problem{
			Reason: v1alpha1.ReasonBadMeasurement, Cause: cause,
			Fix: "have the test write one line such as tflops=612.5 to /dev/termination-log for each measurement",
		}
	case v1alpha1.TaskPodNotStarting:
		seen.Problem = &gate.Problem{
			Reason: v1alpha1.ReasonTestPodNotStarting, Cause: cause, Fix: "check PodTemplate " + f.check.Test.Template(),
		}
	}
	return seen
}

// Refusal describes the error with which the creation of a test's pod failed.
func Refusal(err error) string { return "its pod was refused (" + text.Plain(err.Error(), 500) + ")" }

// PodRefused is the problem of a rule whose test has had a Refusal.
func PodRefused(check v1alpha1.Check, refusal string) gate.Problem {
	return gate.Problem{
		Reason: v1alpha1.ReasonTestPodRefused, Check: check.Name, Cause: refusal,
		Fix: "correct PodTemplate " + check.Test.Template() +
			", or the quota, the policy or the controller's Role in that namespace",
	}
}
