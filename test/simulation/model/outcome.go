package model

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// rebootWait is how long after a reboot checks do not count.
const rebootWait = 30 * time.Second

// outcomes is the set of results that a manager may rightly get.
type outcomes uint8

const (
	pass outcomes = 1 << iota
	unknown
	fail
)

func (o outcomes) may(wanted outcomes) bool { return o&wanted != 0 }

func passIf(met bool) outcomes {
	if met {
		return pass
	}
	return fail
}

// combine pairs each outcome of a with each of b. The bits go from best to worst, so max is "and", and min is "or".
func combine(a, b outcomes, pick func(a, b outcomes) outcomes) (result outcomes) {
	for x := pass; x <= fail; x <<= 1 {
		for y := pass; y <= fail; y <<= 1 {
			if a.may(x) && b.may(y) {
				result |= pick(x, y)
			}
		}
	}
	return result
}

func (o outcomes) and(other outcomes) outcomes {
	return combine(o, other, func(a, b outcomes) outcomes { return max(a, b) })
}

func (o outcomes) or(other outcomes) outcomes {
	return combine(o, other, func(a, b outcomes) outcomes { return min(a, b) })
}

// judge returns what a rule may find on a node.
func (v view) judge(r rule, n *node) outcomes {
	result := v.judgeWithoutTests(r, n)
	for _, check := range r.tests() {
		result = result.and(v.test(r, check, n))
	}
	return result
}

func (v view) judgeWithoutTests(r rule, n *node) outcomes {
	if r.quarantines(n) {
		return fail
	}
	return v.judgeRequirements(r, n, func(check v1alpha1.Check) bool { return check.Test == nil })
}

// judgeRequirements looks at the conditions, and at some of the checks.
func (v view) judgeRequirements(r rule, n *node, counts func(v1alpha1.Check) bool) outcomes {
	result := pass
	for i, condition := range r.Spec.Conditions {
		if met := v.condition(r, condition, n); i > 0 && r.Spec.ConditionPolicy == v1alpha1.ConditionPolicyAnyOf {
			result = result.or(met)
		} else {
			result = result.and(met)
		}
	}
	for _, check := range r.Spec.Checks {
		if counts(check) {
			result = result.and(v.check(r, check, n)).and(v.sinceReboot(r, n))
		}
	}
	return result
}

// rebooted says that the node has not passed since it rebooted.
func (r rule) rebooted(n *node) bool {
	return r.rearms(n) || r.Spec.RearmOnReboot && !n.record[r.UID].RebootedAt.IsZero()
}

func (v view) sinceReboot(r rule, n *node) outcomes {
	switch {
	case r.rearms(n):
		// The manager may have noticed the reboot at any time since, and not have been able to write that.
		return v.from(n.booted.at.Add(rebootWait)) | fail
	case r.rebooted(n):
		return v.from(n.record[r.UID].RebootedAt.Add(rebootWait))
	}
	return pass
}

// from passes from a moment on.
func (v view) from(moment time.Time) outcomes {
	return passIf(!v.Decided.Before(moment)) | passIf(!v.now.Before(moment))
}

func (v view) condition(r rule, want v1alpha1.ConditionRequirement, n *node) outcomes {
	seen := n.condition(want.Type)
	if seen == nil {
		return passIf(n.hasStatus(want) && (want.DefaultStatus != "" || !r.rebooted(n)))
	}
	result := passIf(n.hasStatus(want))
	if r.rebooted(n) {
		// The reboot was noticed somewhere between its first sign and the write that recorded it.
		recorded := n.atReboot[r.UID]
		if r.rearms(n) {
			recorded = n
		}
		beaten := beatSince(n.booted, seen) | beatSince(recorded, seen)
		if _, noted := n.record[r.UID].Heartbeats[want.Type]; !noted && !r.rearms(n) {
			beaten = pass | fail // An edit has added the condition since, so there is nothing to compare with.
		}
		result = result.and(beaten)
	}
	if want.MaxHeartbeatAge != nil {
		result = result.and(v.heartbeat(n, want.MaxHeartbeatAge.Duration))
	}
	return result
}

func (n *node) hasStatus(want v1alpha1.ConditionRequirement) bool {
	if seen := n.condition(want.Type); seen != nil {
		return seen.Status == want.RequiredStatus
	}
	return cmp.Or(want.DefaultStatus, corev1.ConditionUnknown) == want.RequiredStatus
}

func beatSince(earlier *node, condition *corev1.NodeCondition) outcomes {
	was := earlier.condition(string(condition.Type))
	return passIf(was == nil || !was.LastHeartbeatTime.Equal(&condition.LastHeartbeatTime))
}

// heartbeat is fresh from when the manager saw it change, or from its own time if the manager never saw that.
func (v view) heartbeat(n *node, age time.Duration) (result outcomes) {
	starts := []time.Time{n.heartbeat(), n.beatAt, v.CaughtUp}
	if v.Decided.Sub(slices.MaxFunc(starts, time.Time.Compare)) < age {
		result = pass
	}
	switch {
	case v.atRest && v.now.Sub(n.beatAt) >= age:
		// The manager will have watched for long enough, in the end.
		return result | fail
	case !v.atRest && v.now.Sub(slices.MinFunc(starts[:2], time.Time.Compare)) >= age:
		return result | fail | unknown
	}
	return result
}
