package gate

import (
	"hash/maphash"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// Excuse says why a requirement that fails, and so holds the node, is no failure for a quarantine. Some also
// keep a node from being replaced.
type Excuse string

// The excuses.
const (
	NoExcuse           Excuse = ""
	ExcuseOldHeartbeat Excuse = "OldHeartbeat"
	ExcuseTestDue      Excuse = "TestDue"
	// ExcuseRebooted is a check that is not trusted yet after a reboot.
	ExcuseRebooted Excuse = "Rebooted"
	// ExcuseAgentReplaced is an agent's pod that is terminating, or gone.
	ExcuseAgentReplaced Excuse = "AgentReplaced"
)

// PodID tells a pod from its successor, in less room than its UID. It means nothing outside this process.
type PodID uint64

// NewPodID returns the ID of the pod with that UID.
func NewPodID(uid types.UID) PodID { return PodID(maphash.Comparable(digestSeed, uid)) }

func podsOf(findings []Finding) []PodID {
	var pods []PodID
	for _, finding := range findings {
		pods = append(pods, finding.Pods...)
	}
	return pods
}

// failsWithout says that the node would still fail if the excused failures were unknown.
func (r *ruling) failsWithout(excused func(Finding) bool) bool {
	findings := slices.Clone(r.Findings)
	for i, finding := range findings {
		if finding.Outcome == Fail && excused(finding) {
			findings[i].Outcome = Unknown
		}
	}
	return r.Rule.outcome(findings) == Fail
}

// atFault says that the node would still fail if all that has an excuse were unknown.
func (m *failureMemory) atFault(r *ruling) bool {
	rollingOut := slices.ContainsFunc(r.Findings, m.replacing)
	return r.failsWithout(func(finding Finding) bool {
		// A CSI driver, a device or an allocatable resource goes away with the agent that provides it.
		mayFollowAgent := rollingOut && finding.Kind == v1alpha1.RequirementCheck && len(finding.Pods) == 0
		return finding.Excuse != NoExcuse || m.replacing(finding) || mayFollowAgent
	})
}

// replacing says that a check fails because its pod has gone, or the next one has not been Ready yet.
func (m *failureMemory) replacing(finding Finding) bool {
	wasReady := slices.ContainsFunc(finding.Pods, func(pod PodID) bool { return slices.Contains(m.pods, pod) })
	starting := len(finding.Pods) > 0 && !wasReady
	return finding.Outcome == Fail && (finding.Excuse == ExcuseAgentReplaced || starting)
}
