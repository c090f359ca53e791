package task

import (
	"cmp"
	"time"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// longestWaitAfterTest bounds the wait of a node whose test has failed, as no time would help it.
const longestWaitAfterTest = 5 * time.Minute

// recovery gives a node its time to pass again after a spell of unknown, a reboot, or a change of its agents' pods.
// Were a missing DaemonSet created past the deadline, or a broken one fixed, all new nodes would otherwise be
// replaced before its pods could start. It lives in memory: a restart gives every node that time anyway.
type recovery struct {
	// firstSeen gives the node its time too, as nothing is known of what came before, or before the rule's action was
	// Replace. It is apart from since, so that it takes nothing from the node's next reboot.
	firstSeen, since time.Time
	// The rest is what the last decision saw.
	unknown bool
	bootID  string
	// pods is the sum of the IDs of the agents' pods.
	pods gate.PodID
}

func (r *recovery) follow(v *gate.Verdict, bootID string, now time.Time) {
	next := recovery{
		firstSeen: cmp.Or(r.firstSeen, now), since: r.since, bootID: bootID,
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
	restarted := !r.firstSeen.IsZero() && (next.bootID != r.bootID || next.pods != r.pods)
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
	since, wait := latest(need.recovery.firstSeen, need.recovery.since), need.Rule.Spec.Deadline.After.Duration
	if need.Test != nil {
		since = time.Time{}
		wait = min(wait, longestWaitAfterTest)
	}
	if n.Created.Before(watchingSince) && watchingSince.After(since) {
		since = watchingSince
	}
	return since.Add(wait)
}
