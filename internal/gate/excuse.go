package gate

import "slices"

// Excuse says why a requirement that fails, and so holds the node, is no failure for a quarantine. Some also
// keep a node from being replaced.
type Excuse string

// The excuses.
const (
	NoExcuse           Excuse = ""
	ExcuseOldHeartbeat Excuse = "OldHeartbeat"
	ExcuseTestDue      Excuse = "TestDue"
	// ExcuseConditionUnknown is a condition that is Unknown, or counts as that.
	ExcuseConditionUnknown Excuse = "ConditionUnknown"
	// ExcuseRebooted is a check that is not trusted yet after a reboot.
	ExcuseRebooted Excuse = "Rebooted"
	// ExcuseAgentReplaced is an agent's pod that is terminating, or gone.
	ExcuseAgentReplaced Excuse = "AgentReplaced"
	// ExcuseHeartbeatLost is a pod that Kubernetes marked as not Ready when it lost the node's heartbeat.
	ExcuseHeartbeatLost Excuse = "HeartbeatLost"
	// ExcuseSlicesGone is a node with no ResourceSlice of a driver, as when its kubelet restarts.
	ExcuseSlicesGone Excuse = "SlicesGone"
)

// outcomeWith returns what the rule would find if the chosen requirements that do not pass had another outcome.
func (v *Verdict) outcomeWith(outcome Outcome, chosen func(Finding) bool) Outcome {
	findings := slices.Clone(v.Findings)
	for i, finding := range findings {
		if finding.Outcome != Pass && chosen(finding) {
			findings[i].Outcome = outcome
		}
	}
	return v.Rule.outcome(findings)
}

// failsWithout says that the node would still fail if the excused failures were unknown.
func (v *Verdict) failsWithout(excused func(Finding) bool) bool {
	return v.outcomeWith(Unknown, excused) == Fail
}

// atFault says that the node would still fail if all that has an excuse were unknown. A test has its own rules for
// whose fault it is, and a quarantine would keep it from running again.
func (r *ruling) atFault() bool {
	return r.failsWithout(func(f Finding) bool {
		return f.Excuse != NoExcuse || f.Test != nil || r.agentRestarts(f) || r.slicesVanished(f)
	})
}
