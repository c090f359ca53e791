package model

import (
	"slices"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// assessTest brings the rule's test up to date, by what the kubelet has done with its pods.
func (d *decision) assessTest() {
	before := d.tests
	for i, t := range before {
		// A pass stays even if its check goes.
		if t.result != passed || d.rechecked || d.rearmed {
			d.tests[i] = test{}
		}
	}
	d.tested = pass
	i, has := d.r.testIndex()
	if !has {
		return
	}
	d.tests[i] = before[i]
	switch {
	case d.becomesDue(i, before[1-i]):
		d.makeDue(i)
	case before[i].result == due && d.complete:
		d.tests[i] = test{result: skipped}
	case before[i].awaited():
		d.followRuns(i)
	}
	switch d.tests[i].result {
	case failed:
		d.tested = fail
	case due:
		d.assessDue()
	}
}

func (d *decision) makeDue(i int) {
	d.tests[i] = test{result: due}
	d.dueAt[i] = span{d.now, d.now}
}

// becomesDue also takes the test of the other name, from before the check was renamed.
func (d *decision) becomesDue(i int, former test) bool {
	switch was := d.tests[i].result; {
	case d.rechecked, d.rearmed && was != due:
		return true
	case d.spent(), was != untested && was != passed:
		return false
	case was == passed:
		return d.is(d.lastRunFailed(i))
	case d.phase.joining(), former.awaited():
		return true
	}
	return d.is(d.lastRunFailed(i).or(d.newerThanTest(i)).or(d.takesOverTest()))
}

// lastRunFailed passes if the node's last run failed, under any rule or name.
func (d *decision) lastRunFailed(i int) outcomes {
	if d.surelyFailedLast(d.n) {
		return pass
	}
	outrun := func(r *run) bool {
		return d.tests[i].result == passed && r.of(d.r.UID, i) && r.createdAt.Before(d.passingRun(i))
	}
	mayHave := slices.ContainsFunc(d.runs[d.n.UID], func(r *run) bool { return d.mayHaveFailed(r) && !outrun(r) })
	return passIf(mayHave) | fail
}

// passingRun is when the first pod that may have given the test its pass was created.
func (d *decision) passingRun(i int) time.Time {
	for _, r := range d.runsSince(d.n, d.r.UID, i, d.dueAt[i].earliest) {
		if r.succeeded {
			return r.createdAt
		}
	}
	return time.Time{}
}

// newerThanTest passes for a node that was created after the test was added. The manager dates that when it sees it.
func (d *decision) newerThanTest(i int) outcomes {
	if seen := d.ruleVersion[d.r.NodeReadinessRule].testSeenAt; !seen.IsZero() && d.n.CreationTimestamp.After(seen) {
		return pass
	}
	hadTest := func(r *ruleVersion) bool {
		index, has := r.testIndex()
		return has && index == i && !d.n.CreationTimestamp.Time.Before(r.at.Truncate(time.Second))
	}
	return passIf(slices.ContainsFunc(d.ruleHistory[d.r.UID], hadTest)) | fail
}

// takesOverTest passes if the rule adopts the node's taint, or follows a rule with that taint that awaits a test.
func (d *decision) takesOverTest() outcomes {
	takesOver := passIf(d.adopted).or(d.anyOther(func(other versions, s standing) outcomes {
		applies := func(r rule) bool { return r.selects(d.n) && !r.Spec.DryRun && !d.n.complete(r.UID) }
		surely := s.holds && other.CreationTimestamp.Before(&d.r.CreationTimestamp)
		return passIf(s.awaitsTest() && !s.waived).and(passIf(s.holds || other.some(applies)) | passIf(surely))
	}))
	if d.phase == serving || d.young().may(pass) {
		return takesOver | fail // The node has passed the rule.
	}
	return takesOver
}

// followRuns gives a test that is due its result, and voids the failures under another pod spec.
func (d *decision) followRuns(i int) {
	runs := d.runsSince(d.n, d.r.UID, i, d.dueAt[i].earliest)
	if !d.spent() && d.is(d.voided(d.tests[i], runs)) {
		d.makeDue(i)
		d.restartDeadline()
		return
	}
	if d.tests[i].result != due {
		return
	}
	if d.atRest && d.resultIsIn(d.r, d.n, i, d.dueAt[i].latest) {
		d.forbidden = "its test has ended, and has no result"
	}
	succeeded := func(r *run) bool { return r.succeeded && r.bootID == d.n.Status.NodeInfo.BootID }
	if slices.ContainsFunc(runs, succeeded) && d.maybe() {
		d.tests[i] = test{result: passed}
		return
	}
	for _, podSpec := range d.failedPodSpecs(runs, d.r.attempts()) {
		if d.maybe() {
			d.tests[i] = test{failed, podSpec}
			return
		}
	}
}

func (d *decision) voided(t test, runs []*run) (answers outcomes) {
	if t.result == due || !d.atRest {
		answers = fail // The manager may not have counted the attempt, or not be able to read the template.
	}
	for _, present := range d.podSpecs() {
		stale := func(r *run) bool { return r.podSpec != present && d.mayHaveFailed(r) }
		answers |= passIf(present != "" && t.podSpec != present && slices.ContainsFunc(runs, stale))
	}
	return answers
}

// assessDue is unknown while the pod cannot run. Then the node's work may be unknown too.
func (d *decision) assessDue() {
	d.tested = fail
	if (!d.atRest || d.wasHeld || slices.Contains(d.podSpecs(), "")) && d.maybe() {
		d.tested = unknown
	}
	waitFor := d.r.test().WaitFor
	if d.r.evicts() && !d.wasHeld {
		waitFor = v1alpha1.WaitForEmptyNode
	}
	busy := d.busy(d.n, d.r, waitFor)
	if d.tested == unknown && !d.atRest {
		busy |= fail
	}
	lacksNothingElse := d.others == pass || d.others == unknown && d.r.evicts() && !d.wasHeld && !d.phase.joining()
	d.meetsWork = lacksNothingElse && d.is(busy)
}

// skipTests drops the run that is due on a node that the deadline has released.
func (d *decision) skipTests() {
	if i, has := d.r.testIndex(); has && d.tests[i].result == due && (d.spent() || d.expired) {
		d.tests[i] = test{result: skipped}
	}
}
