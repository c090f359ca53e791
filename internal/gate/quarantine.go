package gate

import (
	"fmt"
	"slices"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

func quarantineFinding(q record.Quarantine) Finding {
	reason := fmt.Sprintf("%s (since %s, until a recheck)", q.Cause, text.Moment(q.Since))
	return Finding{
		Kind: v1alpha1.RequirementQuarantine, Name: "quarantine",
		Observation: Observation{Outcome: Fail, Reason: reason}, limit: LimitQuarantine,
	}
}

// failureMemory lets each failure count exactly once, although a version of a node may be decided
// twice or only for its memory, and a write may fail or be stored without an answer.
type failureMemory struct {
	// passingUnder is the rule's generation when the node last passed. It is zero once the node has
	// failed since, so that a failure which goes on does not count again.
	passingUnder int64
	// unrecorded and quarantine have been seen here, but not yet in the node's record.
	unrecorded []time.Time
	quarantine record.Quarantine
	// byChecks says that only checks failed in the last of those. Their watches may be ahead of the others.
	byChecks bool
	// recordedUntil is the latest failure that has been seen in the record.
	recordedUntil time.Time
}

// recallFailures adds to the entry what the memory has and the record still lacks.
func (d *decision) recallFailures(r *ruling) {
	last := r.memory.failures
	if last == nil {
		return
	}
	memory := *last
	r.memory.failures = &memory
	if r.entry.Quarantine.Active() {
		memory.unrecorded, memory.quarantine = nil, record.Quarantine{}
		return
	}
	// Each failure that is new in the record stands for one of ours. Its time differs from ours if
	// the last leader counted it, and this one began with an older version of the node.
	recorded, unrecorded := d.recent(r.Rule, r.entry.Failures), d.recent(r.Rule, last.unrecorded)
	for _, failure := range recorded {
		if failure.After(last.recordedUntil) && len(unrecorded) > 0 {
			unrecorded = unrecorded[1:]
		}
	}
	memory.unrecorded, memory.recordedUntil = unrecorded, lastOf(r.entry.Failures)
	switch {
	case memory.quarantine.Active():
		r.entry.EnterQuarantine(memory.quarantine)
	case len(unrecorded) > 0:
		r.entry.Failures = slices.Concat(recorded, unrecorded)
	}
}

// recent returns a copy of the failures that are within the rule's window.
func (d *decision) recent(rule *Rule, failures []time.Time) []time.Time {
	if rule.Spec.Quarantine == nil {
		return nil
	}
	var recent []time.Time
	for _, failure := range failures {
		if d.now.Sub(failure) <= rule.Spec.Quarantine.Within.Duration {
			recent = append(recent, failure)
		}
	}
	return recent
}

func lastOf(times []time.Time) time.Time {
	if len(times) == 0 {
		return time.Time{}
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// watchFailures follows the node from passing to failing and back.
func (d *decision) watchFailures(r *ruling) {
	if r.Rule.Spec.Quarantine == nil || r.Rule.Spec.DryRun || r.Rule.BootstrapOnly() {
		r.memory.failures = nil
		return
	}
	if r.memory.failures == nil {
		r.memory.failures = &failureMemory{passingUnder: r.entry.PassingUnder, recordedUntil: lastOf(r.entry.Failures)}
	}
	memory := r.memory.failures
	outOfService := r.Phase.Joining() || r.Unschedulable || marks.NotReady(d.node)
	if memory.pending() && memory.byChecks && (outOfService || r.rollingOut()) {
		d.takeBackFailures(r)
	}
	d.followOutcome(r, outOfService)
	r.CountsFailure = memory.pending()
	// A node without failures needs no record, so only one that has some says whether it passes.
	if len(r.entry.Failures) > 0 {
		r.entry.PassingUnder = memory.passingUnder
	}
}

func (d *decision) followOutcome(r *ruling, outOfService bool) {
	memory := r.memory.failures
	switch {
	case r.Outcome == Pass:
		memory.passingUnder = r.Rule.Generation
	case r.Outcome == Unknown:
	case outOfService:
		memory.passingUnder = 0
	case r.atFault():
		wasPassing := memory.passingUnder != 0 && memory.passingUnder == r.Rule.Generation
		memory.passingUnder = 0
		if wasPassing && !r.entry.Quarantine.Active() {
			d.countFailure(r)
		}
	}
}

// pending says that the record lacks a failure that has been seen.
func (m *failureMemory) pending() bool { return len(m.unrecorded) > 0 || m.quarantine.Active() }

// takeBackFailures forgets what is not on record yet. A check failed, and a watch that was behind has shown since
// that the node is going down, or that its agent is being replaced.
func (d *decision) takeBackFailures(r *ruling) {
	stored := d.record.Rules[r.Rule.Key]
	*r.memory.failures = failureMemory{passingUnder: r.Rule.Generation, recordedUntil: lastOf(stored.Failures)}
	if !r.inherited {
		r.entry.Failures, r.entry.PassingUnder, r.entry.Quarantine = stored.Failures, stored.PassingUnder, stored.Quarantine
	}
}

func (d *decision) countFailure(r *ruling) {
	spec, memory := r.Rule.Spec.Quarantine, r.memory.failures
	memory.byChecks = !r.failsWithout(func(f Finding) bool {
		return f.Kind == v1alpha1.RequirementCheck || f.Excuse != NoExcuse
	})
	// No two failures have the same time, so recordedUntil tells them apart.
	at := latest(record.Stamp(d.now), record.Storable(lastOf(r.entry.Failures).Add(time.Millisecond)))
	failures := append(d.recent(r.Rule, r.entry.Failures), at)
	if len(failures) < int(spec.Failures) {
		r.entry.Failures, memory.unrecorded = failures, append(slices.Clip(memory.unrecorded), at)
		return
	}
	cause := "the node failed with " + r.lacks()
	if len(failures) > 1 {
		cause = fmt.Sprintf("the node failed %d times within %s, last with %s",
			len(failures), text.Duration(spec.Within.Duration), r.lacks())
	}
	memory.unrecorded, memory.quarantine = nil, record.Quarantine{Since: at, Cause: text.Plain(cause, record.LongestCause)}
	r.entry.EnterQuarantine(memory.quarantine)
}

// inheritQuarantine takes over the quarantine of a rule with the same taint that is leaving the node.
func (d *decision) inheritQuarantine(r *ruling) {
	if r.phase == record.PhaseComplete || r.entry.Quarantine.Active() {
		return
	}
	for _, key := range d.recorded {
		if q := d.record.Rules[key].Quarantine; key != r.Rule.Key && q.Active() && d.wouldHold(key, r.Rule.Taint) && !d.stays(key) {
			r.entry.EnterQuarantine(q)
			r.inherited = true
			return
		}
	}
}

// stopWatchingFailures is for a node that the rule does not select: what it does meanwhile is no failure.
func (r *ruling) stopWatchingFailures() {
	r.entry.PassingUnder = 0
	if r.memory.failures != nil {
		r.memory.failures.passingUnder = 0
	}
}
