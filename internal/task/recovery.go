package task

import (
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// longestWaitAfterTest bounds the wait of a node whose test has failed, as no time would help it.
const longestWaitAfterTest = 5 * time.Minute

// recovery gives a node its time to pass again after a spell of unknown, a reboot, or a change of its agents' pods.
// Were a missing DaemonSet created past the deadline, or a broken one fixed, all new nodes would otherwise be
// replaced before its pods could start. It lives in memory: a restart gives every node that time anyway.
type recovery struct {
	since time.Time
	// The rest is what the last decision saw, if seen is set.
	seen, unknown bool
	bootID        string
	// pods is the sum of the IDs of the agents' pods.
	pods gate.PodID
}

func (r *recovery) follow(v *gate.Verdict, bootID string, now time.Time) {
	next := recovery{
		since: r.since, seen: true, bootID: bootID,
		unknown: v.Outcome != gate.Pass && !v.FailsDespite(gate.ExcuseTestDue),
	}
	for _, finding := range v.Findings {
		if finding.Excuse == gate.ExcuseRebooted { // Nobody has looked at the pods.
			next.pods = r.pods
			break
		}
		for _, pod := range finding.Pods {
			next.pods += pod
		}
	}
	// Nothing is known of the time before the rule's action was Replace.
	restarted := !r.seen || next.bootID != r.bootID || next.pods != r.pods
	// An overdue node gets no more time while it has some, or one that restarts in a loop would never be replaced.
	mayExtend := !v.Overdue || !now.Before(r.since.Add(v.Rule.Spec.Deadline.After.Duration))
	if r.unknown && !next.unknown || restarted && mayExtend {
		next.since = now
	}
	*r = next
}

// NotBefore returns the earliest time for a request. An outage counts against no node that has lived through it.
func (n *Node) NotBefore(need *RequestNeed, watchingSince time.Time) time.Time {
	if repair := need.Rule.Spec.Repair; repair != nil {
		return latest(need.Repair.NotBefore, watchingSince.Add(repair.AfterOrDefault()))
	}
	since, wait := need.recovery.since, need.Rule.Spec.Deadline.After.Duration
	if need.Test != nil {
		since = time.Time{}
		wait = min(wait, longestWaitAfterTest)
	}
	if n.Created.Before(watchingSince) && watchingSince.After(since) {
		since = watchingSince
	}
	return since.Add(wait)
}
