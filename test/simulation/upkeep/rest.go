package upkeep

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// eventBurst is how many warnings about one node get through at once.
const eventBurst = 25

// AtRest says what is still to happen, if anything is: each machine is in service, or something that does not end by
// itself keeps it from that.
func (p *Pool) AtRest() error {
	var found []string
	for _, m := range p.machines {
		state, err := p.restOf(m)
		if err != nil {
			return fmt.Errorf("%s, with the fault %v: %w", m.name, m.Fault, err)
		}
		found = append(found, state)
	}
	for _, state := range found {
		p.Checked["at rest: "+state]++
	}
	return nil
}

func (p *Pool) restOf(m *Machine) (string, error) {
	node := m.node()
	switch {
	case node == nil && m.dead():
		return "dead", nil
	case node == nil || m.down() && !m.dead() || !m.remediation.rebootAt.IsZero() || time.Now().Before(bypassEnd(node)):
		return "", errors.New("it is being rebooted, replaced or bypassed")
	case held(node) && !p.enforcedSince(time.Now()):
		return "", errors.New("it is held, and no rule is enforced")
	case held(node):
		return p.whyHeld(m, node, p.historyOf(node))
	case requestOn(node) != request{} || m.remediation.fences:
		return "", errors.New("it is not held, and has a request or the remediator's taint")
	case lacksDriver(node) && p.enforcedSince(time.Now()) && !p.ruleReports(v1alpha1.ConditionLimited):
		return "", errors.New("it has no driver, and is not held")
	}
	return "in service", nil
}

func (p *Pool) whyHeld(m *Machine, node *corev1.Node, h *history) (string, error) {
	if asked := requestOn(node); asked.reboot && !awaitsReboot(node) {
		return "", errors.New("it has rebooted, and still has the request")
	}
	if lacksDriver(node) || p.mayHaveFailed(h, BurnIn) || p.mayHaveFailed(h, Fabric) {
		if obstacle := p.obstacleToRepair(m, node, h); obstacle != "" {
			return obstacle, nil
		}
		if lacksDriver(node) {
			return "", errors.New("it has no driver, and is neither repaired nor says what keeps it from that")
		}
	}
	if obstacle := p.obstacleToTests(m, h); obstacle != "" && requestOn(node) == (request{}) {
		return obstacle, nil
	}
	return "", errors.New("it is held, and is neither tested, released or repaired, nor says what keeps it from that")
}

// obstacleToRepair returns one that is both true and reported, if there is one.
func (p *Pool) obstacleToRepair(m *Machine, node *corev1.Node, h *history) string {
	repair := p.Rule.Repair
	switch {
	case repair == nil:
		return "fails, under a rule with no repair"
	case requestOn(node).replace && p.Remediator == NoRemediator && p.taskWaits(h):
		return "has a request that nobody acts on"
	case requestOn(node) != request{}:
		return ""
	case p.ruleReports(v1alpha1.ConditionRepairPaused) && p.mayBePaused():
		return "waits for the end of a pause"
	case (m.Veto != "" || m.Cordoned) && p.hasTold(h, v1alpha1.ReasonRepairDelayed, veto(node)):
		return "has a veto"
	case m.lastingWork(repair.WaitFor) != "" && p.hasTold(h, v1alpha1.ReasonRepairDelayed, "-on-"+m.name):
		return "waits for its work"
	}
	return p.lackOfSteps(node, h)
}

func (p *Pool) lackOfSteps(node *corev1.Node, h *history) string {
	repair := p.Rule.Repair
	reboots := rebootSteps(repair)
	switch over := h.mayBeOver >= reboots; {
	case over && reboots == len(repair.Steps) && p.hasTold(h, v1alpha1.ReasonRepairExhausted, ""):
		return "has no step left"
	case over && reboots < len(repair.Steps) && p.lacksBudget(h):
		return "waits for the budget"
	case p.mayLackProof(node, h) && p.hasTold(h, v1alpha1.ReasonRepairDelayed, ""):
		return "may not be at fault"
	}
	return ""
}

// lacksBudget leaves out a node that has been paid for, and is about to get its request.
func (p *Pool) lacksBudget(h *history) bool {
	return p.ruleReports(v1alpha1.ConditionReplacementPaused) && !slices.ContainsFunc(
		p.storedRule().Status.Replacements.Requests, func(r v1alpha1.ReplacementRequest) bool { return r.NodeUID == h.uid })
}

// mayLackProof says that the rule or its test may be wrong, for all that the manager surely knows: no node has met it,
// or none has passed since another was given up for it.
func (p *Pool) mayLackProof(node *corev1.Node, h *history) bool {
	if unproven := *p.storedRule().Status.ProvenRequirements == ""; unproven || lacksDriver(node) {
		return unproven
	}
	since := latest(p.restoredAt, p.ruleChangedAt)
	for _, other := range p.histories {
		if other != h {
			since = latest(since, other.blamedAt)
		}
	}
	return slices.ContainsFunc(p.allTests(), func(test string) bool {
		return p.mayHaveFailed(h, test) && !slices.ContainsFunc(p.machines, func(m *Machine) bool {
			other := p.histories[m.uid]
			return other != nil && !other.mayBeHeld() && other.passOnRecord(test).After(since)
		})
	})
}

// passOnRecord is the time of a pass that outlasts its task. A partner's does not.
func (h *history) passOnRecord(test string) time.Time {
	return h.last(test, func(r result) bool { return r.passed && !r.asPartner }).at
}

// mayBePaused says that enough nodes may be failing, out of those that are surely in service.
func (p *Pool) mayBePaused() bool {
	failing, others := 0, 0
	for _, m := range p.machines {
		switch node := m.node(); {
		case node == nil:
		case held(node) || lacksDriver(node) || p.historyOf(node).mayBeHeld():
			failing++
		default:
			others++
		}
	}
	return failing > 1 && 100*failing > pausePercent*(failing+others)
}

// hasTold allows for an event that a fault may have lost, or that came after too many others.
func (p *Pool) hasTold(h *history, reason, word string) bool {
	return slices.ContainsFunc(h.told[reason], func(message string) bool { return strings.Contains(message, word) }) ||
		p.calmFrom.After(h.failingSince) && p.calmFor(time.Minute, h.changedAt) || h.warnings >= eventBurst
}

func (p *Pool) taskWaits(h *history) bool {
	return slices.ContainsFunc(p.store.List(apiserver.Tasks), func(object apiserver.Object) bool {
		task := object.(*v1alpha1.NodeReadinessTask)
		return task.Spec.NodeUID == h.uid && task.Spec.Action == v1alpha1.TaskActionReplace &&
			task.Status.Phase == v1alpha1.TaskRunning && task.Status.WaitingFor != ""
	})
}

// obstacleToTests is empty unless a test may be due, and cannot give a verdict.
func (p *Pool) obstacleToTests(m *Machine, h *history) string {
	if m.dead() && h.mayBeHeld() {
		return "dead"
	}
	for _, test := range p.allTests() {
		switch {
		case h.mayBeDue[test].IsZero():
		case m.Cordoned || m.lastingWork(p.test(test).WaitFor) != "" || p.lacksGPU(m, test):
			return "cannot be tested"
		case test == Fabric && p.lacksPartners(m):
			return "lacks partners"
		}
	}
	return ""
}

func (p *Pool) lacksGPU(m *Machine, test string) bool {
	return p.test(test).WaitFor != v1alpha1.WaitForNothing && m.lastingWork(v1alpha1.WaitForFreeDevices) != ""
}

// lacksPartners: a good node needs one good partner to pass, and a bad one two to be found.
func (p *Pool) lacksPartners(m *Machine) bool {
	partners := 0
	for _, other := range p.machines {
		node := other.node()
		if node == nil || other == m || other.zone() != m.zone() || other.Fault.Symptom == BadLink {
			continue
		}
		inService := !held(node) && !lacksDriver(node) && !p.historyOf(node).mayBeHeld()
		if inService && !takenOut(node) && other.lastingWork(p.test(Fabric).WaitFor) == "" {
			partners++
		}
	}
	return p.SwitchIsDown || partners == 0 || m.Fault.Symptom == BadLink && partners < fewestPartners
}
