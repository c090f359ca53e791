package gate

import (
	"hash/maphash"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

// Excuse says why a requirement that fails, and so holds the node, is no failure for a quarantine.
type Excuse string

// The excuses.
const (
	NoExcuse           Excuse = ""
	ExcuseOldHeartbeat Excuse = "OldHeartbeat"
	ExcuseTestDue      Excuse = "TestDue"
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

// atFault says that the node would still fail if all that has an excuse were unknown.
func (m *failureMemory) atFault(r *ruling) bool {
	findings := slices.Clone(r.Findings)
	rollingOut := slices.ContainsFunc(findings, m.replacing)
	for i, finding := range findings {
		// A CSI driver, a device or an allocatable resource goes away with the agent that provides it.
		mayFollowAgent := rollingOut && finding.Kind == v1alpha1.RequirementCheck && len(finding.Pods) == 0
		if finding.Outcome == Fail && (finding.Excuse != NoExcuse || m.replacing(finding) || mayFollowAgent) {
			findings[i].Outcome = Unknown
		}
	}
	return r.Rule.outcome(findings) == Fail
}

// replacing says that a check fails because its pod has gone, or the next one has not been Ready yet.
func (m *failureMemory) replacing(finding Finding) bool {
	wasReady := slices.ContainsFunc(finding.Pods, func(pod PodID) bool { return slices.Contains(m.pods, pod) })
	starting := len(finding.Pods) > 0 && !wasReady
	return finding.Outcome == Fail && (finding.Excuse == ExcuseAgentReplaced || starting)
}
