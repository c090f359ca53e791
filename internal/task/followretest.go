package task

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// retestSpread is the part of retest.every by which a retest may come early, so that nodes which came together drift
// apart.
const retestSpread = 0.1

// takeUntaintedResult is for an entry that passes. Its test may have run since, with no hold and nothing on record.
func (f *follower) takeUntaintedResult() {
	switch passing := f.report.Entry; {
	case f.Ledger == nil:
	case f.check.Test.Pair != nil:
		f.takePassAsPartner()
	case f.check.Test.RunsUntainted():
		f.report.Entry = f.nextRetest()
		f.takeResult()
		if f.report.Ended == "" {
			f.report.Entry = passing
		} else if f.report.Entry.Passes() {
			f.latest = nil
		}
	}
}

func (f *follower) lastPass() time.Time {
	if entry := &f.report.Entry; entry.Result == record.TestResultPassed {
		return latest(entry.EndedAt, entry.DueAt)
	}
	return time.Time{}
}

// nextRetest follows from the entry alone, so that a retest needs no write of the node until it has a result.
func (f *follower) nextRetest() record.TestEntry {
	next := f.report.Entry.Again(record.CauseRetest, latest(f.lastPass(), f.subject.Node.CreationTimestamp.Time))
	next.Template = f.check.Test.Template()
	return next
}

func (f *follower) observePassing() gate.Observation {
	seen := gate.Observation{Outcome: gate.Pass, Reason: gate.Untested}
	f.report.State = gate.TestNotDue
	if f.report.Entry.Result == record.TestResultPassed {
		seen.Reason = "passed on " + f.attempt()
		f.report.State = gate.TestPassed
	}
	if !f.check.Test.RunsUntainted() {
		return seen
	}
	f.report.Work = f.Work
	f.report.StaysUntil = f.staysUntil()
	if f.check.Test.Pair == nil {
		seen.Due, seen.Problem = f.followRetest()
	}
	switch problem := cmp.Or(f.CannotMakeWay, Unpreemptible(f.check, f.Template)); {
	case f.Problem != nil:
		f.report.Obstacle = "all that it needs can be read"
	case problem != nil && f.report.StaysUntil.IsZero():
		f.report.Obstacle = "this is put right: " + problem.Cause
	}
	return seen
}

// followRetest returns when time alone changes the retest, and what is wrong with its pod.
func (f *follower) followRetest() (due time.Time, problem *gate.Problem) {
	every, now := f.check.Test.Retest.Every.Duration, f.subject.Now
	retest := &gate.Retest{Entry: f.nextRetest(), State: gate.TestWaiting, LastPass: f.lastPass()}
	f.report.Retest = retest
	if !retest.LastPass.IsZero() {
		retest.DueAt = retest.LastPass.Add(every - time.Duration(f.chance()*retestSpread*float64(every)))
	}
	if retest.Overdue = !now.Before(retest.LastPass.Add(every)); !retest.Overdue {
		due = retest.LastPass.Add(every)
	}
	if f.latest != nil {
		f.nameLatest()
	}
	switch {
	case f.underWay():
		state := f.report.State
		problem = f.observeActive().Problem
		retest.State, f.report.State = f.report.State, state
	case now.Before(retest.DueAt):
		retest.State, due = gate.TestNotDue, retest.DueAt
	default:
		seen, _ := f.observeSetback()
		due, problem = earliest(due, seen.Due), seen.Problem
	}
	return due, problem
}

// chance is from 0 to 1, and the same for every replica until the node's next pass.
func (f *follower) chance() float64 {
	sum := sha256.Sum256(fmt.Append(nil, f.subject.Node.UID, f.lastPass().UnixMilli()))
	return float64(binary.BigEndian.Uint32(sum[:])) / math.MaxUint32
}

// Unpreemptible describes a template, which may be nil, whose pod would not make way for work. The scheduler preempts
// no pod to free a device that a claim holds.
func Unpreemptible(check v1alpha1.Check, template *Template) *gate.Problem {
	if template == nil || len(template.Spec.ResourceClaims) == 0 {
		return nil
	}
	return &gate.Problem{
		Reason: v1alpha1.ReasonCannotMakeWay, Check: check.Name,
		Cause: "PodTemplate " + check.Test.Template() + " has resource claims, for which the scheduler preempts no pod, " +
			"so a retest could keep work waiting",
		Fix: "remove retest.every, or use a template without claims",
	}
}
