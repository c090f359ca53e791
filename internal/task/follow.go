package task

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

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
	// Work names the pods that keep the node from being idle.
	Work string
	// Problem says why some of these cannot be had.
	Problem *gate.Problem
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
	f.findLatest()
	if f.report.Entry.Due() && f.latest != nil {
		f.takeResult()
	}
	seen := f.observe()
	seen.Test = &f.report
	return seen
}

// compareWithTemplate voids the failures under another pod spec. A result that names none gets the present one.
func (f *follower) compareWithTemplate() {
	f.report.Template = f.Template.PodTemplateSpec
	f.report.PodSpec = f.Template.PodSpec
	entry := &f.report.Entry
	hasFailed := entry.Failure != "" || entry.Result == record.TestResultFailed
	switch {
	case entry.PodSpec == "" && hasFailed:
		entry.PodSpec = f.Template.PodSpec
		entry.EndedAt = f.subject.Now
	case entry.PodSpec == "" && entry.Result == record.TestResultPassed:
		entry.PodSpec = f.Template.PodSpec
	case hasFailed && entry.PodSpec != f.Template.PodSpec && !f.subject.Spent:
		*entry = entry.Again(entry.Cause, f.subject.Now)
	}
}

func (f *follower) findLatest() {
	f.latest = nil
	if node := f.subject.Node; f.Ledger != nil {
		f.latest = f.Ledger.latest(node.Name, attemptOf(node.UID, f.rule.UID, f.check.Name, f.report.Entry))
	}
}

func (f *follower) takeResult() {
	entry, run := &f.report.Entry, f.latest.Spec.Test
	void := f.Template != nil && run.PodSpec != f.Template.PodSpec
	switch phase := f.latest.Status.Phase; {
	case phase == v1alpha1.TaskSucceeded && !rebooted(f.latest, f.subject.Node.Status.NodeInfo.BootID):
		f.report.Ended = "passed on " + f.attempt()
		*entry = record.TestEntry{
			Result: record.TestResultPassed, DueAt: entry.DueAt, Attempt: entry.Attempt,
			PodSpec: run.PodSpec, EndedAt: EndedAt(f.latest),
		}
	case phase == v1alpha1.TaskFailed && !void:
		entry.PodSpec = run.PodSpec
		entry.EndedAt = EndedAt(f.latest)
		entry.Failure = cmp.Or(f.latest.Status.Result, "its task failed")
		f.report.Ended = "failed on " + f.attempt() + ": " + entry.Failure
		if int64(entry.Attempt) >= f.check.Test.Attempts() {
			entry.Result = record.TestResultFailed
			return
		}
		entry.Attempt++
		f.findLatest()
	}
}

func rebooted(t *Task, bootID string) bool {
	return t.Spec.BootID != "" && bootID != "" && t.Spec.BootID != bootID
}

func (f *follower) attempt() string {
	attempt := f.report.Entry.Attempt
	return fmt.Sprintf("attempt %d of %d", attempt, max(int64(attempt), f.check.Test.Attempts()))
}

func (f *follower) observe() gate.Observation {
	entry := &f.report.Entry
	if entry.Result == record.TestResultPassed {
		f.report.State = gate.TestPassed
		return gate.Observation{Outcome: gate.Pass, Reason: "passed on " + f.attempt()}
	}
	if f.latest != nil {
		f.nameLatest()
	}
	if entry.Result == record.TestResultFailed {
		f.report.State = gate.TestFailed
		if entry.ConfirmedBy == "" && f.Ledger != nil {
			entry.ConfirmedBy = f.Ledger.PassedSince(entry.PodSpec, MachineType(f.subject.Node), entry.EndedAt)
		}
		return gate.Observation{
			Outcome: gate.Fail, Reason: "failed on " + f.attempt() + ": " + entry.Failure, Cause: "the test failed",
		}
	}
	f.report.Work = f.Work
	if f.latest != nil && !f.latest.Status.Phase.Finished() {
		return f.observeActive()
	}
	return f.observeWaiting()
}

func (f *follower) nameLatest() {
	f.report.Task = f.latest.Name
	status := f.latest.Status
	keptForLogs := status.Phase == v1alpha1.TaskFailed && f.report.Entry.Result == record.TestResultFailed
	if keptForLogs || !status.Phase.Finished() && status.Reason != v1alpha1.TaskPodRefused {
		f.report.Pod = types.NamespacedName{Namespace: f.latest.Spec.Test.Namespace, Name: f.latest.Name}
	}
}

func (f *follower) observeActive() gate.Observation {
	status, progress := f.latest.Status, "is starting"
	f.report.State = gate.TestStarting
	if status.Phase == v1alpha1.TaskRunning {
		f.report.State = gate.TestRunning
		progress = "is running"
	}
	if status.WaitingFor != "" && status.Reason != v1alpha1.TaskTimedOut {
		return f.unknown(status.Reason, status.WaitingFor)
	}
	return gate.Observation{
		Outcome: gate.Fail, Reason: f.attempt() + " " + progress + f.afterword(), Cause: "the test " + progress,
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
	if setbacks := setbacksUpTo(f.latest, f.Template.PodSpec); setbacks > 0 && f.subject.Held {
		seen := f.unknown(f.latest.Status.Reason, f.latest.Status.Result)
		next := EndedAt(f.latest).Add(min(firstBackOff<<(2*min(setbacks-1, 10)), longestBackOff))
		if f.subject.Now.Before(next) {
			f.report.Obstacle = "the wait after an unknown result ends, at " + text.Moment(next)
			seen.Due = next
		}
		return seen
	}
	return gate.Observation{Outcome: gate.Fail, Reason: f.attempt(), Afterword: f.afterword()}
}

// setbacksUpTo counts the unknown results in a row that end with a task, which may be nil. A new pod spec forgets them.
func setbacksUpTo(t *Task, podSpec string) int32 {
	setbacks := []v1alpha1.TaskReason{v1alpha1.TaskPodRefused, v1alpha1.TaskPodNotStarting, v1alpha1.TaskPodRemoved}
	if t == nil || t.Status.Phase != v1alpha1.TaskCanceled || t.Spec.Test.PodSpec != podSpec ||
		!slices.Contains(setbacks, t.Status.Reason) {
		return 0
	}
	return max(0, t.Spec.Test.Setbacks) + 1
}

// interruptionsUpTo counts those of an attempt, up to a task that may be nil.
func interruptionsUpTo(t *Task) int32 {
	switch {
	case t == nil:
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
