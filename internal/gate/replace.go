package gate

import (
	"slices"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// longestRecovery bounds the time that a node gets to pass in a recovery.
const longestRecovery = 5 * time.Minute

// Replacement says whether a rule asks for a new node in place of this one.
type Replacement int

// The answers. Whoever acts on them must still look at the node's pods, and keep to the rule's budget.
const (
	// ReplacementNone takes back a request.
	ReplacementNone Replacement = iota
	// ReplacementKept leaves a request standing, but is no ground for a new one: the node may not be at fault.
	ReplacementKept
	// ReplacementWanted is an overdue node that has failed since it was created.
	ReplacementWanted
)

// Replaces says that the rule asks for new nodes in place of bad ones.
func (r *Rule) Replaces() bool { return r.Enforcing() && r.deadlineReplaces() }

func (r *Rule) deadlineReplaces() bool {
	return r.Spec.Deadline != nil && r.Spec.Deadline.Action == v1alpha1.DeadlineActionReplace
}

// recovery gives a node time after a spell of unknown, a reboot, or a change of its agents' pods. Were a missing
// DaemonSet created past the deadline, or a broken one fixed, all new nodes would otherwise be replaced before
// its pods could start.
type recovery struct {
	unknown bool
	since   time.Time
	// last is what the last decision saw, if watching is set.
	last     incarnation
	watching bool
}

// end goes by the rule as it is now, so that an edit of the deadline also applies to a recovery that has begun.
func (r *recovery) end(rule *Rule) time.Time {
	return r.since.Add(min(rule.Spec.Deadline.After.Duration, longestRecovery))
}

// incarnation changes when the node or one of its agents starts afresh.
type incarnation struct {
	bootID string
	// pods is the sum of the IDs.
	pods PodID
}

// replacement must follow the hold, and the storing of the record.
func (d *decision) replacement(r *ruling) Replacement {
	if r.Deferred {
		return ReplacementKept
	}
	unused := r.Rule.Replaces() && r.Held && r.NeverPassed && !r.Opened
	if !unused {
		r.memory.recovery = recovery{}
		return ReplacementNone
	}
	d.followRecovery(r)
	recovered := r.memory.recovery.end(r.Rule)
	switch {
	case !r.Overdue || r.Outcome == Pass:
		return ReplacementNone
	case r.NoRoom || !r.failsDespite(ExcuseTestDue, ExcuseRebooted):
		return ReplacementKept
	case d.now.Before(recovered) && !r.overdueByTest():
		d.wakeAt(recovered)
		return ReplacementKept
	}
	return ReplacementWanted
}

func (d *decision) followRecovery(r *ruling) {
	memory, seen := &r.memory.recovery, d.incarnation(r)
	restarted := r.rebooted || memory.watching && seen != memory.last
	// An overdue node gets no more time while it has some, or one that restarts in a loop would never be replaced.
	mayExtend := !r.Overdue || !d.now.Before(memory.end(r.Rule))
	unknown := r.Outcome != Pass && !r.failsDespite(ExcuseTestDue)
	if memory.unknown && !unknown || restarted && mayExtend {
		memory.since = d.now
	}
	memory.unknown, memory.last, memory.watching = unknown, seen, true
}

func (d *decision) incarnation(r *ruling) incarnation {
	seen := incarnation{bootID: d.node.Status.NodeInfo.BootID}
	if slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Excuse == ExcuseRebooted }) {
		seen.pods = r.memory.recovery.last.pods // Nobody has looked at them.
	}
	for _, pod := range basisOf(r.Findings).pods {
		seen.pods += pod
	}
	return seen
}

// failsDespite says that the node would still fail if all that has one of these excuses were unknown.
func (r *ruling) failsDespite(excuses ...Excuse) bool {
	return r.failsWithout(func(finding Finding) bool { return slices.Contains(excuses, finding.Excuse) })
}
