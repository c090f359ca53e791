package upkeep

import (
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// Observe must be told of every change. It returns the invariant that a write of the manager breaks, if any.
func (p *Pool) Observe(change apiserver.Change) (err error) {
	p.noticeRestore()
	before, _ := change.Before.(*corev1.Node)
	switch after := change.After.(type) {
	case *corev1.Node:
		if change.By == nil {
			p.noteChange(before, after)
			return nil
		}
		// The write is locked, so the manager knew the node exactly.
		err = errors.Join(p.checkTaint(before, after, change.By.Horizon), p.checkRequest(before, after, change.By.Horizon))
	case *v1alpha1.NodeReadinessTask:
		if old, _ := change.Before.(*v1alpha1.NodeReadinessTask); change.By != nil {
			if old == nil {
				p.noteOrigin(after, change.By.Horizon)
			}
			err = p.checkTask(old, after)
		}
	case *corev1.Pod:
		if change.By != nil && change.Before == nil {
			err = p.checkPod(after, change.By.Horizon)
		}
	case nil:
		p.noteDeletion(change)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", change.Object().GetName(), err)
	}
	return nil
}

// noteDeletion allows for a failure that was lost with its task, before the manager had acted on it.
func (p *Pool) noteDeletion(change apiserver.Change) {
	task, isTask := change.Before.(*v1alpha1.NodeReadinessTask)
	if isTask && change.By == nil && task.Spec.Test != nil && task.Spec.Test.Untainted {
		delete(p.histories[task.Spec.NodeUID].due, task.Spec.Check)
	}
}

func (p *Pool) checkTaint(before, after *corev1.Node, horizon apiserver.Horizon) error {
	h := p.historyOf(after)
	inForce := p.enforcedSince(horizon.Since(apiserver.Rules)) && p.restoredAt.Before(horizon.Since(apiserver.Rules)) &&
		bypassEnd(before).Before(horizon.Begun)
	switch {
	case held(after):
		return p.checkHold(h, before, inForce)
	case held(before) && inForce:
		return p.checkRelease(h, before)
	case held(before):
		h.slipped = true
		h.inRepairSince = time.Time{}
		h.changedAt = time.Now()
	}
	return nil
}

// checkHold: a node in service is held neither for a retest that has not failed, nor for its part in a pair.
func (p *Pool) checkHold(h *history, before *corev1.Node, inForce bool) error {
	h.heldAt = time.Now()
	h.known = inForce
	if lacksDriver(before) {
		tests := p.testsWith(func(retest v1alpha1.Retest) bool { return retest.OnRecovery })
		h.allow(tests)
		if inForce && !held(before) && len(tests) > 0 {
			h.require(tests)
			p.Checked["holds that make a test due"]++
		}
		return nil
	}
	if !held(before) && !h.mayBeHeld() {
		return errors.New("it was tainted, but has its driver, has failed no retest, and has no test that is due")
	}
	return nil
}

// checkRelease: the node has passed all that it must. Under a limit, one that has not failed may wait untainted.
func (p *Pool) checkRelease(h *history, before *corev1.Node) error {
	if lacksDriver(before) {
		return errors.New("it was released without its driver")
	}
	h.changedAt = time.Now()
	h.inRepairSince = time.Time{}
	for test, since := range h.due {
		skips := test == Fabric && p.test(Fabric).Pair.IfAlone == v1alpha1.IfAloneSkip
		if !h.passedSince(test, since) && !skips && p.unlimited() {
			return fmt.Errorf("it was released, but has not passed %s since %s", test, clock(since))
		}
	}
	if !h.rebootedAt.IsZero() {
		p.Checked["nodes back in service after a reboot"]++
	}
	h.served = true
	h.rebootedAt = time.Time{}
	h.mayJoin = false
	clear(h.due)
	// A test stays due unless the manager knew of that when it began the run.
	maps.DeleteFunc(h.mayBeDue, func(test string, since time.Time) bool {
		return !h.last(test, isPass).informed.Before(since)
	})
	if h.firstPass.IsZero() || h.slipped {
		h.firstPass = time.Now()
	}
	if !h.mayBeHeld() {
		h.settle()
	}
	return nil
}

// settle is for a node that is in service, with nothing due.
func (h *history) settle() {
	h.mayJoin = false
	h.slipped = false
	clear(h.mayBeDue)
	h.settledAt = time.Now()
	h.failingSince = time.Time{}
}

func clock(at time.Time) string { return at.UTC().Format("15:04:05.000") }
