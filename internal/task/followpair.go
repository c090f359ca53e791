package task

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

// noteFailedRun adds the latest task to the entry's failed runs.
func (f *follower) noteFailedRun() {
	entry, t := &f.report.Entry, f.latest
	run := record.FailedRun{Partner: t.Spec.Partner, PartnerUID: t.Spec.Test.Partner.NodeUID, EndedAt: EndedAt(t)}
	passed := f.Ledger.lastPass(run.Partner, run.PartnerUID, entry.PodSpec, run.EndedAt)
	run.AfterPass = evidence(entry.Runs).admits(run.Partner, passed)
	entry.Runs = append(slices.Clip(entry.Runs), run)
	*entry = entry.Sanitized()
}

// judgeInPairs is for a node whose test is due, and not under way. It fails the node if the evidence is enough, and
// lets go of one that has been alone for too long.
func (f *follower) judgeInPairs() {
	entry := &f.report.Entry
	if len(entry.Runs) == 0 {
		if due := f.skipAt(); !due.IsZero() && !f.subject.Now.Before(due) {
			*entry = entry.Skipped()
			f.report.Ended = "was skipped, as the node found no partner within " + text.Duration(f.check.Test.TimeoutOrDefault())
			f.report.Skipped = true
		}
		return
	}
	e := evidence(entry.Runs)
	if f.report.Lacks = e.lacks(); f.report.Lacks != "" {
		return
	}
	entry.Result = record.TestResultFailed
	entry.Attempt = max(1, entry.Attempt-1)
	entry.Failure = fmt.Sprintf("%s have passed with other nodes, and not with this one; in its last run: %s",
		strings.Join(e.witnesses(), " and "), entry.Failure)
	f.report.Ended = "failed on " + f.attempt() + ": " + entry.Failure
	f.findLatest()
}

// aloneSince is zero for a node that has a possible partner.
func (f *follower) aloneSince() time.Time {
	advice, _ := f.Ledger.adviceOn(CheckID{f.rule.UID, f.check.Name})
	return advice.Alone[f.subject.Node.Name]
}

// skipAt is zero unless the node is alone, and will be released for that.
func (f *follower) skipAt() time.Time {
	since := f.aloneSince()
	if since.IsZero() || f.check.Test.Pair.IfAlone != v1alpha1.IfAloneSkip || f.subject.Suspect || f.report.Entry.Failure != "" {
		return time.Time{}
	}
	return since.Add(f.check.Test.TimeoutOrDefault())
}

// observeQueued is for a held node whose run may start. One that a test in pairs cannot judge says what it lacks.
func (f *follower) observeQueued() gate.Observation {
	var causes []string
	if entry := &f.report.Entry; f.report.Lacks != "" {
		causes = append(causes, fmt.Sprintf("run %d failed with node %s (%s), and a verdict needs %s",
			entry.Attempt-1, entry.Runs[len(entry.Runs)-1].Partner, entry.Failure, f.report.Lacks))
	}
	if f.check.Test.Pair != nil && !f.aloneSince().IsZero() {
		alike := GroupOf(f.subject.Node.Labels, f.check.Test)
		causes = append(causes, strings.TrimSuffix("it has no partner: no other node is due or idle with "+alike, " with "))
	}
	if len(causes) == 0 {
		return gate.Observation{Outcome: gate.Fail, Reason: f.attempt(), Afterword: f.afterword()}
	}
	seen := f.unknown("", strings.Join(causes, "; "))
	seen.Cause = "the test in pairs cannot judge the node yet"
	seen.Due = f.skipAt()
	return seen
}

// takePassAsPartner records the pass of an untested node that has served another.
func (f *follower) takePassAsPartner() {
	node := f.subject.Node
	served := attemptOf(node.UID, f.rule.UID, f.check.Name, record.TestEntry{})
	for _, t := range f.Ledger.inPhase(node.Name, v1alpha1.TaskSucceeded) {
		passed := served.has(t) && EndedAt(t).After(f.report.Entry.DueAt)
		if passed && f.report.Entry.Result == record.TestResultSkipped {
			f.takePass(t)
		}
	}
}

// staysUntil is zero unless the node is new, has passed, and may be needed. Until the planner has spoken, it may be.
func (f *follower) staysUntil() time.Time {
	if f.check.Test.Pair == nil || f.Ledger == nil || !f.subject.Joining || !f.subject.Held {
		return time.Time{}
	}
	advice, given := f.Ledger.adviceOn(CheckID{f.rule.UID, f.check.Name})
	until := f.report.Entry.EndedAt.Add(f.check.Test.TimeoutOrDefault())
	if given && !advice.Keep[f.subject.Node.Name] || !f.subject.Now.Before(until) {
		return time.Time{}
	}
	return until
}
