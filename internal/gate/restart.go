package gate

import (
	"hash/maphash"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// RestartTime is what a node in service gets for a restart of its kubelet or an agent, if the rule has no holdAfter.
const RestartTime = time.Minute

// PodID tells a pod from its successor, in less room than its UID. It means nothing outside this process.
type PodID uint64

// NewPodID returns the ID of the pod with that UID.
func NewPodID(uid types.UID) PodID { return PodID(maphash.Comparable(digestSeed, uid)) }

// basis is what a node's outcome rests on. What is missing from that of its last pass has gone or been replaced.
type basis struct {
	pods  []PodID
	pools int
}

func basisOf(findings []Finding) basis {
	var b basis
	for _, finding := range findings {
		b.pods = append(b.pods, finding.Pods...)
		b.pools += finding.Pools
	}
	return b
}

// rememberPass keeps the basis of a pass, where a later decision may have to tell a restart from a failure.
func (r *ruling) rememberPass() {
	if r.Outcome != Pass {
		return
	}
	r.memory.lastPass = nil
	readsPods := r.Rule.Spec.Quarantine != nil || r.Rule.Evicts()
	if b := basisOf(r.Findings); b.pools > 1 || readsPods && len(b.pods) > 0 {
		r.memory.lastPass = new(b)
	}
}

// podReplaced says that a check fails because its pod has gone, or the next one has not been Ready yet.
func (r *ruling) podReplaced(finding Finding) bool {
	last := r.memory.lastPass
	wasReady := last != nil &&
		slices.ContainsFunc(finding.Pods, func(pod PodID) bool { return slices.Contains(last.pods, pod) })
	starting := len(finding.Pods) > 0 && !wasReady
	return finding.Outcome == Fail && (finding.Excuse == ExcuseAgentReplaced || starting)
}

func (r *ruling) rollingOut() bool { return slices.ContainsFunc(r.Findings, r.podReplaced) }

// agentRestarts says that a failure may end when an agent's pod is back.
func (r *ruling) agentRestarts(finding Finding) bool {
	// A CSI driver, a device or an allocatable resource goes away with the agent that provides it.
	mayFollowAgent := finding.Kind == v1alpha1.RequirementCheck && len(finding.Pods) == 0 && finding.Test == nil
	return r.podReplaced(finding) || finding.Excuse == ExcuseHeartbeatLost || mayFollowAgent && r.rollingOut()
}

// slicesVanished says that a check lacks all of the node's ResourceSlices, or a whole pool that it passed with.
func (r *ruling) slicesVanished(finding Finding) bool {
	last := r.memory.lastPass
	poolIsGone := finding.Pools > 0 && last != nil && basisOf(r.Findings).pools < last.pools
	return finding.Excuse == ExcuseSlicesGone || poolIsGone
}

// holdAfter returns for how long the node, which is in service, must fail before it is tainted, or nil.
func (r *ruling) holdAfter() *metav1.Duration {
	if r.Rule.Spec.HoldAfter != nil || r.Outcome != Fail || len(r.Rule.Spec.Checks) == 0 {
		return r.Rule.Spec.HoldAfter
	}
	testIsNoGround := r.withoutTests == Fail && r.testWouldEvict()
	restarts := func(f Finding) bool {
		return r.slicesVanished(f) || r.Rule.Evicts() && r.agentRestarts(f) || testIsNoGround && f.Excuse == ExcuseTestDue
	}
	if r.failsWithout(restarts) {
		return nil
	}
	return &metav1.Duration{Duration: RestartTime}
}
