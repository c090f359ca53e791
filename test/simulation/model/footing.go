package model

import "slices"

// noteFooting says whether a hold takes a place, and forbids one that needs a place and cannot have had one.
func (d *decision) noteFooting() {
	was := d.footing
	switch {
	case d.phase.joining() || d.spent():
		d.footing = firm
	case d.mayNeedNoPlace() && d.maybe():
		d.footing = free
		if !d.r.limitsSome() && !d.quarantined {
			d.footing = firm // No limited cause can be left later.
		}
	case was == free && d.mayStayFree() && d.maybe():
	default:
		d.takePlace(was)
	}
}

func (d *decision) takePlace(was footing) {
	d.footing = firm
	if (was != firm || d.placed) && d.onlyAwaitsTest() && d.maybe() {
		d.footing = yielding
	}
	asks := d.placed || was == free && !d.r.limitsAll() && (d.r.limitsSome() || d.quarantined)
	least := leastForLasting
	if !d.r.limitsAll() && !d.quarantined && d.tested != fail {
		least = leastForOthers
	}
	if asks && !d.atRest && !d.hasRoom(d.r, least) {
		d.forbidden = "its limit has no room"
	}
}

// mayNeedNoPlace: a cause with no limit of its own takes none, once a node has met the rule. Nor does a test's
// failure that is the node's own.
func (d *decision) mayNeedNoPlace() bool {
	if i, has := d.r.testIndex(); has && d.r.Spec.MaxHeld == nil && (!d.placed || !d.r.evicts()) {
		if t := d.tests[i]; t.result == failed && d.mayBeOwnFailure(d.n, d.r.UID, i, d.standing) {
			return true
		}
	}
	return d.failsFreely && d.provable(d.r)
}

func (d *decision) onlyAwaitsTest() bool {
	return d.others == pass && d.awaitsTest() && !d.hasFailed() && !d.surelyFailedLast(d.n)
}

// onlyLimitedLeft says that a hold which has no place needs one. An unknown result and a failed run release no node.
func (d *decision) onlyLimitedLeft() bool {
	suspect := d.hasFailed() || d.awaitsTest() && d.surelyFailedLast(d.n)
	return d.plain == pass && d.agents.and(d.tested) != unknown && !suspect
}

func (d *decision) mayStayFree() bool {
	maySuspect := d.awaitsTest() && slices.ContainsFunc(d.runs[d.n.UID], d.mayHaveFailed)
	return !d.atRest || !d.onlyLimitedLeft() || maySuspect
}

// givesUpPlace releases a node that does not pass.
func (d *decision) givesUpPlace() bool {
	may := d.footing == free && d.onlyLimitedLeft() || d.footing == yielding && d.onlyAwaitsTest()
	d.waits = may && !d.phase.joining() && d.maybe()
	return d.waits
}
