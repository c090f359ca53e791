package upkeep

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
)

const (
	// reaction is the time for the manager to act on a change, when no fault is in the way.
	reaction = 5 * time.Second
	// makeWay is the time for it to delete a pod that has met work.
	makeWay = 2 * time.Second
	// runTime is from the start of a task to its result, with one tick for each step of the pod.
	runTime        = testLength + 6*TickInterval
	longestBackOff = 5 * time.Minute
)

// checkDelays binds the manager only while no fault is in its way.
func (p *Pool) checkDelays(pods map[string][]*corev1.Pod) error {
	for _, m := range p.machines {
		if node := m.node(); node != nil && held(node) {
			p.lastHold = time.Now()
			p.historyOf(node).heldAt = time.Now()
		}
	}
	for _, m := range p.machines {
		node := m.node()
		if node == nil {
			continue
		}
		h := p.historyOf(node)
		if err := cmp.Or(p.checkRetested(m, node, h), p.checkHeld(node, h), p.checkWithdrawn(node, h),
			p.checkMadeWay(m, pods[m.name])); err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
	}
	return nil
}

// calmFor says that no fault has been in the way for so long, and that the last of some times is as long ago.
func (p *Pool) calmFor(length time.Duration, since ...time.Time) bool {
	return time.Since(latest(append(since, p.calmFrom, p.ruleChangedAt)...)) > length
}

// limitMetAt is the last time at which the limit may have had no room.
func (p *Pool) limitMetAt() time.Time {
	if p.unlimited() {
		return time.Time{}
	}
	return p.lastHold
}

// checkHeld: a node that fails, or whose test is due, is held. So one that stays in service has nothing due.
func (p *Pool) checkHeld(node *corev1.Node, h *history) error {
	if held(node) || !p.enforcedSince(time.Now()) || !p.calmFor(reaction, h.changedAt, bypassEnd(node), p.limitMetAt()) {
		return nil
	}
	if lacksDriver(node) {
		return errors.New("it has no driver, and is not held")
	}
	for test, since := range h.due {
		if !h.passedSince(test, since) && test != Fabric {
			return fmt.Errorf("%s has been due since %s, and the node is not held", test, clock(since))
		}
	}
	clear(h.due)
	h.known = true
	if h.mayBeHeld() || h.slipped || !h.failingSince.IsZero() {
		if h.slipped {
			h.firstPass = time.Now()
		}
		h.settle()
	}
	return nil
}

// checkRetested: an idle node in service has a pass that is no older than one period and its wait for a turn. Since
// no bad machine passes, each is held by then.
func (p *Pool) checkRetested(m *Machine, node *corev1.Node, h *history) error {
	test := p.test(BurnIn)
	if test == nil || test.RetestOrDefault().Every == nil {
		return nil
	}
	inService := p.enforcedSince(time.Now()) && !held(node) && !h.mayBeHeld() && !lacksDriver(node)
	if !inService || m.down() || takenOut(node) || len(m.work(test.WaitFor)) > 0 || time.Now().Before(bypassEnd(node)) {
		h.busyAt = time.Now()
	}
	// Retests have half of the places, and the nodes that are held go first.
	places := (test.MaxConcurrentOrDefault() + 1) / 2
	turn := time.Duration(2*p.Nodes/places+1)*runTime + testTimeout + backOff(h.setbacks)
	if slices.ContainsFunc(test.Measurements, v1alpha1.Measurement.Compares) {
		turn += testTimeout // Its number may wait for peers.
	}
	dueAt := h.last(BurnIn, isPass).at.Add(test.Retest.Every.Duration)
	if p.calmFor(turn, dueAt, h.busyAt, h.created) {
		return fmt.Errorf("it has been idle since %s and due for a retest since %s, and has neither passed nor been held",
			clock(h.busyAt), clock(dueAt))
	}
	return nil
}

// backOff is the longest wait after so many runs in a row with no result.
func backOff(setbacks int) time.Duration {
	return min(time.Second<<(2*min(setbacks, 5)), longestBackOff)
}

// checkWithdrawn: no request stays that has been met, or whose node the rule has let go.
func (p *Pool) checkWithdrawn(node *corev1.Node, h *history) error {
	asked := requestOn(node)
	unwanted := asked != request{} && !held(node) || asked.reboot && !awaitsReboot(node)
	if unwanted && p.calmFor(reaction, h.changedAt) {
		return fmt.Errorf("the request %+v is left, and no rule wants it", asked)
	}
	return nil
}

func (p *Pool) checkMadeWay(m *Machine, pods []*corev1.Pod) error {
	for _, pod := range pods {
		if !isTest(pod) || ended(pod) || pod.DeletionTimestamp != nil || m.down() {
			continue
		}
		r := p.runs[keyOfRun(pod)]
		if r != nil && r.overlap != "" && pod.Spec.PriorityClassName == v1alpha1.RetestPriorityClass &&
			p.calmFor(makeWay, r.overlapAt) {
			return fmt.Errorf("pod %s still runs, though %s came at %s", pod.Name, r.overlap, clock(r.overlapAt))
		}
	}
	return nil
}
