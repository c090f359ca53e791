package gate

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// Facts is whatever matters to a decision besides the node and the rules. The zero
// value suits a caller that has just listed the rules and has no memory: timers
// start now, and no limit has room.
type Facts struct {
	// Observer answers the checks. Without one they are unknown.
	Observer Observer
	// Memory is Plan.Memory of the last decision about this node, written or not.
	Memory Memory
	// Places has the limiter's answers for this node, by rule.
	Places map[types.UID]Place
	// Proven, if set, says whether a node has met a rule's requirements since it was compiled.
	Proven func(*Rule) bool
	// WatchingSince is from when nodes have been watched without a break.
	WatchingSince time.Time
	// Departed is set if the rules come from a cache. It says whether a live list has
	// confirmed that a rule is missing or deleted. Until then its taints stay.
	Departed func(record.RuleKey) bool
	// Postponed has taints to leave for a later write. The rules with one of them change nothing, and a recheck that
	// concerns one of those waits.
	Postponed []record.TaintID
}

// Outcome is the result of a requirement, or of all of a rule's.
type Outcome string

// The outcomes. Unknown releases no node, and taints none that is in service.
const (
	Pass    Outcome = "Pass"
	Fail    Outcome = "Fail"
	Unknown Outcome = "Unknown"
)

// Observation is what was seen of one requirement.
type Observation struct {
	Outcome Outcome
	// Reason is plain text for a person. It stays true while the outcome does, so it
	// names moments, not ages.
	Reason string
	// Cause is the reason without what differs from node to node, such as a pod's name, so that nodes can be
	// grouped by it. It is empty where the reason has nothing of that kind.
	Cause string
	// FailingPod is set if the failure is that of a pod which is on the node.
	FailingPod *FailingPod
	// Due is when time alone may change the outcome.
	Due time.Time
	// Test is set for a test that has an entry. While it waits, the reason only names the attempt: the decision
	// adds what is in its way, and then the Afterword.
	Test      *TestReport
	Afterword string
	// Excuse keeps a failure from counting towards a quarantine.
	Excuse Excuse
	// Pods are the agents' pods that the outcome rests on: the Ready ones of a pass, or those of a
	// failure that are there but not Ready. A failure counts only if the node has passed with one of them.
	Pods []PodID
	// Pools counts the pools of devices that the outcome rests on.
	Pools int
	// Stale says that the answer is about an earlier version of the node. It keeps the node as it is, and no more.
	Stale bool
	// Problem is set if the check cannot pass on this node until someone changes more than the node.
	Problem *Problem
}

// FailingPod is where to look for more about a pod that is not Ready. It changes too often for a rule's status.
type FailingPod struct {
	Namespace, Name string
	// Crashed names the container that is in a crash loop, if one is.
	Crashed  string
	Restarts int32
}

// Finding is an observation with the requirement that it is about.
type Finding struct {
	Kind v1alpha1.RequirementKind
	// Name is the condition's type or the check's name.
	Name string
	Observation
	// Status is a condition's status on the node, and empty if the node lacks it.
	Status corev1.ConditionStatus
	// limit is that of a hold for this requirement alone.
	limit Limit
	// suspect says that the last run of a test's template has failed on the node.
	suspect bool
}

// earliest returns the earlier of two moments, where zero means never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
