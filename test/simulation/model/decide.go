package model

import (
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// ruling is one thing that a right manager may decide about a node, under one rule.
type ruling struct {
	standing
	verdict
}

// verdict is what a ruling says beside the standing that it leaves.
type verdict struct {
	// complete is the marker, and lifts says that the taint goes if no other rule holds the node.
	complete, lifts bool
	// waits is a failing node in service that is not held, and placed one that is newly held.
	waits, placed bool
	// faulty says that a requirement fails that is no test, and failsFreely that it has no limit of its own.
	faulty, failsFreely bool
	firstPass           bool
}

// decision is docs/rules.md, for one version of a rule and one standing. What the model cannot know, as how far a
// watch has come, is a choice.
type decision struct {
	*hearing
	*choices
	ruling
	r rule
	// forbidden says why no right manager makes these choices.
	forbidden string

	rechecked, rearmed, wasHeld, adopted, expired bool
	// plain is the outcome of all that has no limit of its own, and others that of all but the test.
	plain, agents, others, tested, outcome outcomes
	// meetsWork says that the node surely lacks only a test that is due, and is not idle for it.
	meetsWork bool
}

func (d *decision) decide() {
	if d.r.DeletionTimestamp != nil {
		d.leave()
		return
	}
	d.rechecked = d.r.rechecks(d.recheck)
	d.noteQuarantine()
	if d.r.enforces(d.n) {
		d.enforce()
	} else {
		d.unselect()
	}
}

// leave is for a rule that is being deleted.
func (d *decision) leave() {
	adopts := d.r.selects(d.n) && !d.r.Spec.DryRun
	d.ruling = ruling{verdict: verdict{lifts: d.holds || adopts}}
}

// unselect is for a dry run too.
func (d *decision) unselect() {
	d.lifts = d.holds
	if d.rechecked {
		d.recheckUnselected()
	}
	d.letGo()
	if (d.phase.joining() || d.phase == left) && d.rebooted == nil {
		d.phase = unmet
		if d.r.replaces() {
			d.phase = left
		}
	}
}

func (d *decision) recheckUnselected() {
	// A rule that has nothing to remember of the node may take it for one that it has never met.
	met := d.complete || d.state != state{phase: d.phase} || d.phase.joining() || d.maybe()
	if d.complete {
		d.serve()
	}
	d.forget()
	if i, has := d.r.testIndex(); met {
		d.tests = [len(TestNames)]test{}
		if has {
			d.makeDue(i)
		}
	}
}

func (d *decision) enforce() {
	d.findPhase()
	d.noticeReboot()
	if d.rechecked {
		d.restartDeadline()
		d.forget()
	}
	d.adopted = !d.holds && d.n.has(d.r.taint()) && !d.is(d.ownedByAnother())
	d.wasHeld = d.holds || d.adopted
	d.evaluate()
	if d.takesHold() {
		d.hold()
	}
	if !d.holds {
		d.letGo()
		d.lifts = true
		d.skipTests()
	}
	if d.phase == fresh && !d.holds {
		d.phase = open
	}
}

func (d *decision) findPhase() {
	switch {
	case d.complete:
		d.phase = unmet
	case d.phase.joining() || d.phase == serving:
	case !d.is(d.young()):
		d.phase = unmet
	case d.phase == left:
		d.phase = open
	default:
		d.phase = fresh
	}
}

// young passes if the node's age makes it joining for the rule.
func (d *decision) young() outcomes {
	if d.n.CreationTimestamp.Before(&d.r.CreationTimestamp) {
		return fail
	}
	return d.from(d.n.CreationTimestamp.Add(joiningAge)).not()
}

// serve puts the node in service.
func (d *decision) serve() {
	d.phase = unmet
	if d.young().may(pass) {
		d.phase = serving
	}
}

func (d *decision) noticeReboot() {
	bootID := d.n.Status.NodeInfo.BootID
	switch {
	case !d.r.Spec.RearmOnReboot:
		d.bootID = ""
		d.forgetReboot()
		return
	case d.bootID != "" && d.bootID != bootID:
		if !d.phase.joining() && !d.awaitsTest() {
			d.restartDeadline()
		}
		if !d.phase.joining() {
			d.phase = rejoining
		}
		d.rearmed = true
		d.rebooted = d.n
		// The manager may have noticed it at any time since, and not have been able to write that.
		d.rebootedAt = span{d.n.booted.at, d.now}
		d.forget()
	}
	d.bootID = bootID
}

func (d *decision) forgetReboot() {
	d.rebooted = nil
	d.rebootedAt = span{}
}

// forget drops what the rule has concluded, for a recheck or a reboot.
func (d *decision) forget() {
	if d.complete && !d.phase.joining() {
		d.serve()
	}
	d.complete = false
	d.waived = false
	d.quarantined = false
	d.forgotAt = d.oldest()
}

// spent says that the rule may not add its taint.
func (d *decision) spent() bool { return d.complete || d.waived }

// ownedByAnother passes if the taint on the node is not the rule's to adopt.
func (d *decision) ownedByAnother() outcomes {
	return d.anyOther(func(other versions, s standing) outcomes {
		return passIf(s.holds).and(passIf(d.spent()).or(d.stays(other)))
	})
}

// anyOther passes if something is true of another rule with the same taint.
func (d *decision) anyOther(is func(versions, standing) outcomes) outcomes {
	found := fail
	for _, other := range d.rules {
		if other.UID == d.r.UID || other.taint() != d.r.taint() {
			continue
		}
		var answers outcomes
		for _, s := range d.n.under(other.UID) {
			answers |= is(other, s)
		}
		found = found.or(answers)
	}
	return found
}

// stays passes if a rule goes on deciding about the node. A deletion counts only once it has been confirmed.
func (d *decision) stays(r versions) (answers outcomes) {
	for _, version := range r.all {
		answers |= passIf(version.enforces(d.n))
	}
	if r.deleted {
		answers |= fail
	}
	if !d.atRest && (r.deleted || r.created || r.DeletionTimestamp != nil) {
		answers |= pass
	}
	return answers
}

func (d *decision) evaluate() {
	conditions := d.oneOf(d.conditions(d.r, d.n, d.rebooted))
	checks, agents := d.checks(d.r, d.n)
	settling := d.rebooted != nil && d.r.hasPlainOrAgentChecks() && !d.is(d.hasLasted(d.rebootedAt, rebootWait))
	if settling {
		checks, agents = fail, pass
	}
	d.plain = conditions.and(d.oneOf(checks))
	d.agents = d.oneOf(agents)
	d.others = d.plain.and(d.agents)
	d.faulty = conditions == fail || !settling && d.others == fail
	if d.quarantined {
		d.others = fail
	}
	d.assessTest()
	d.outcome = d.others.and(d.tested)
	d.failsFreely = d.plain == fail && !d.r.limitsAll()
	if d.phase == rejoining && d.meetsWork && (!d.r.evicts() || !d.wasHeld) {
		d.serve()
		d.forgetReboot()
		if d.holds {
			d.footing = free
		}
	}
}

// takesHold says whether the rule holds the node. If not, it leaves it unheld.
func (d *decision) takesHold() (holds bool) {
	switch {
	case d.is(passIf(d.r.bypassed(d.n, d.Decided)) | passIf(d.r.bypassed(d.n, d.now))):
		if d.outcome == pass && !d.r.bootstrapOnly() {
			d.notePass()
		}
	case d.outcome == pass:
		if holds = d.settles(); !holds {
			d.release()
		}
	case d.wasHeld:
		holds = !d.givesUpPlace()
	case d.spent(), d.r.evicts() && d.meetsWork:
	case d.phase.joining():
		holds = true
	case d.outcome == fail:
		holds = d.holdsInService()
	}
	if !holds {
		d.letGo()
	}
	return holds
}

func (d *decision) holdsInService() bool {
	d.waits = d.atRest || d.maybe()
	d.placed = !d.waits
	if d.placed && !d.quarantined && d.tooSoonToHold() {
		d.forbidden = "it has not failed for holdAfter"
	}
	return d.placed
}

func (d *decision) hold() {
	d.holds = true
	if d.heldSince == (span{}) {
		d.heldSince = span{d.Decided, d.now}
	}
	d.noteFooting()
	d.applyDeadline()
}

func (d *decision) release() {
	d.notePass()
	if d.complete = d.r.bootstrapOnly(); d.complete {
		d.phase = unmet
	}
	d.letGo()
}

func (d *decision) notePass() {
	d.firstPass = d.phase.neverPassed() && d.outcome == pass
	if d.phase.joining() {
		d.serve()
	}
	if d.outcome == pass {
		d.passedAt = d.oldest()
	}
	d.waived = false
	d.forgetReboot()
}

func (s *standing) letGo() {
	if s.holds && s.phase == fresh {
		s.phase = open
	}
	s.holds = false
	s.footing = firm
	s.restartDeadline()
}

func (s *standing) restartDeadline() {
	s.heldSince = span{}
	s.overdue = false
}

func (d *decision) applyDeadline() {
	deadline, reported := d.r.Spec.Deadline, d.overdue
	d.overdue = false
	if deadline == nil || !reported && !d.awaited() {
		return
	}
	// No time would help a node whose test has failed.
	atOnce := d.r.replaces() && d.hasFailed()
	if !atOnce && !d.is(d.hasLasted(d.heldSince, deadline.After.Duration)) {
		return
	}
	d.expired = true
	switch {
	case deadline.Action != v1alpha1.DeadlineActionRelease:
		d.overdue = true
	case d.r.bootstrapOnly() || d.outcome == pass:
		d.release()
	default:
		d.waived = true
		if d.others == pass && !d.hasFailed() {
			d.notePass()
		}
		d.letGo()
	}
}

// awaited leaves out the nodes that take no pods anyway, but for new ones, which are not Ready at first.
func (d *decision) awaited() bool {
	return d.n.schedulable() || d.phase.joining() && d.n.DeletionTimestamp == nil
}

// hasLasted passes once a time has gone by. The manager rounds its own start up to the millisecond.
func (v view) hasLasted(since span, length time.Duration) outcomes {
	return passIf(v.Decided.Sub(since.latest) >= length+time.Millisecond) | passIf(v.now.Sub(since.earliest) >= length)
}
