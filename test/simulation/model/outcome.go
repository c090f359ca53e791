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

// not swaps pass and fail.
func (o outcomes) not() outcomes { return o&unknown | o&pass<<2 | o&fail>>2 }

// requirements returns what a rule may find of all but its test. Rebooted is as in a standing.
func (v view) requirements(r rule, n, rebooted *node) outcomes {
	plain, agents := v.checks(r, n)
	return v.conditions(r, n, rebooted).and(plain).and(agents)
}

func (v view) conditions(r rule, n, rebooted *node) outcomes {
	result := pass
	for i, condition := range r.Spec.Conditions {
		met := v.condition(r, condition, n, rebooted)
		if i > 0 && r.Spec.ConditionPolicy == v1alpha1.ConditionPolicyAnyOf {
			result = result.or(met)
		} else {
			result = result.and(met)
		}
	}
	return result
}

// checks returns the outcomes of those with no limit of their own, and of daemonSets.
func (v view) checks(r rule, n *node) (plain, agents outcomes) {
	both := remember(v, question{"checks", r, n}, func() [2]outcomes {
		plain, agents := pass, pass
		for _, check := range r.Spec.Checks {
			if check.DaemonSets != nil {
				agents = agents.and(v.check(r, check, n))
			} else if check.Test == nil {
				plain = plain.and(v.check(r, check, n))
			}
		}
		return [2]outcomes{plain, agents}
	})
	return both[0], both[1]
}

// from passes from a moment on.
func (v view) from(moment time.Time) outcomes {
	return passIf(!v.Decided.Before(moment)) | passIf(!v.now.Before(moment))
}

func (v view) condition(r rule, want v1alpha1.ConditionRequirement, n, rebooted *node) outcomes {
	seen := n.condition(want.Type)
	if seen == nil {
		return passIf(n.hasStatus(want) && (want.DefaultStatus != "" || rebooted == nil))
	}
	result := passIf(n.hasStatus(want))
	if rebooted != nil {
		// The reboot was noticed somewhere between its first sign and the write that acted on it.
		beaten := beatSince(rebooted.booted, seen) | beatSince(rebooted, seen)
		same := func(c v1alpha1.ConditionRequirement) bool { return c.Type == want.Type }
		lacks := func(r rule) bool { return !slices.ContainsFunc(r.Spec.Conditions, same) }
		if slices.ContainsFunc(v.versionsSince(r.UID, rebooted.booted.at.Add(-longestLag)), lacks) {
			beaten = pass | fail // An edit may have added the condition since, so there is nothing to compare with.
		}
		result = result.and(beaten)
	}
	if want.MaxHeartbeatAge != nil {
		result = result.and(v.heartbeat(n, want.MaxHeartbeatAge.Duration))
	}
	return result
}

func (n *node) status(want v1alpha1.ConditionRequirement) corev1.ConditionStatus {
	if seen := n.condition(want.Type); seen != nil {
		return seen.Status
	}
	return cmp.Or(want.DefaultStatus, corev1.ConditionUnknown)
}

func (n *node) hasStatus(want v1alpha1.ConditionRequirement) bool {
	return n.status(want) == want.RequiredStatus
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
