package model

import "fmt"

// checkClaims: what the record and the markers newly say about a node's past is true. The rest of the model
// relies on that.
func (w write) checkClaims() error {
	for _, r := range w.rules {
		was, is := w.before.record[r.UID], w.after.record[r.UID]
		for _, claim := range []struct {
			name  string
			made  bool
			cause func(rule) bool
		}{
			{"complete", w.after.complete(r.UID) && !w.before.complete(r.UID), w.mayComplete},
			{"waived", is.Waived && !was.Waived, func(r rule) bool { return r.releasedByDeadline(w.before, w.now) }},
			{"overdue", is.Overdue && !was.Overdue, w.mayGoOverdue},
			{"joining", is.Joining && !was.Joining, w.mayJoin},
			{"needing no place", is.Exempt && !was.Exempt, w.mayExempt},
			{"passed", is.Passed && !was.Passed, w.mayServeNow},
			{"quarantined", is.quarantined() && !was.quarantined(), w.mayQuarantine},
			{"out of quarantine", was.quarantined() && !is.quarantined() && !r.deleted, w.mayEndQuarantine},
		} {
			if claim.made && !r.some(claim.cause) {
				return fmt.Errorf("rule %s marked the node as %s without cause", r.Name, claim.name)
			}
		}
	}
	return nil
}

func (w write) mayGoOverdue(r rule) bool {
	failedNow := r.replaces() && r.testFailed(w.after) && r.deadlineApplies(w.before, w.Decided)
	return failedNow || r.overdue(w.before, w.now)
}

func (w write) mayPass(r rule) bool {
	return r.enforces(w.before) && w.judge(r, w.before).may(pass)
}

func (w write) mayComplete(r rule) bool {
	return r.bootstrapOnly() && !r.bypassed(w.before, w.now) && (w.mayPass(r) || r.releasedByDeadline(w.before, w.now))
}

func (w write) mayJoin(r rule) bool {
	return r.joining(w.before, w.Decided) || !w.before.record[r.UID].RebootedAt.IsZero()
}

// mayServeNow includes a node whose marker goes, as the marker was what said that it is in service, and one
// that lacks only the runs which its deadline drops.
func (w write) mayServeNow(r rule) bool {
	onlyRuns := r.releasedByDeadline(w.before, w.now) && w.atFault(r, w.before).may(pass)
	return w.mayPass(r) || onlyRuns || r.rechecks(w.before) && w.before.complete(r.UID)
}

// mayQuarantine does not count, as the manager may remember failures that it could not write. ExpectFailure counts.
func (w write) mayQuarantine(r rule) bool {
	for _, e := range w.before.record {
		if e.quarantined() {
			return true // It may be inherited.
		}
	}
	w.Checked["quarantines"]++
	return !r.bootstrapOnly() && !r.forgets(w.before)
}

func (w write) mayEndQuarantine(r rule) bool {
	return r.DeletionTimestamp != nil || r.forgets(w.before)
}
