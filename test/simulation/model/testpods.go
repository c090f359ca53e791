package model

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// testPod is a pod that the manager has created.
type testPod struct {
	*corev1.Pod
	run *run
}

// active says that the test may still use the machine.
func (p testPod) active() bool {
	return !hasEnded(p.Pod) && ownState(p.Pod).Terminated == nil && p.DeletionTimestamp == nil &&
		p.Spec.ActiveDeadlineSeconds == nil
}

func (m *Model) testPods() (pods []testPod) {
	for _, object := range m.store.List(apiserver.Pods) {
		if pod := object.(*corev1.Pod); isTestPod(pod) {
			pods = append(pods, testPod{pod, m.runOf(pod)})
		}
	}
	return pods
}

func (v view) checkPodWrite(change apiserver.Change) error {
	pod := change.Object().(*corev1.Pod)
	switch {
	case !isTestPod(pod):
		return fmt.Errorf("pod %s, which is no test's, was written", pod.Name)
	case change.Before != nil:
		return nil
	}
	v.Checked["test pods"]++
	run := v.runOf(pod)
	if err := errors.Join(v.checkRunIsDue(run), v.checkRunHasPlace(run)); err != nil {
		return fmt.Errorf("pod %s was created for %s, but %w", pod.Name, run.nodeName, err)
	}
	return nil
}

// checkRunIsDue: only a node that is held, needs a run and is idle is tested. The taint and the work are read live
// before each create, so a late watch is no excuse for those.
func (v view) checkRunIsDue(run *run) error {
	live, rules := v.live(), v.unhurried().versionsOf(run.rule)
	var n *node
	held := live.someNode(func(version *node) bool {
		n = version
		return len(rules.all) > 0 && n.UID == run.node && n.has(rules.taint())
	})
	if !held {
		return errors.New("the node is not held")
	}
	isDue := func(version *node) bool {
		due := func(s standing) bool { return s.tests[run.check].result == due }
		return version.UID == run.node && (version.tampered || version.under(run.rule).some(due))
	}
	if !v.unhurried().someNode(isDue) {
		return errors.New("no run is due there")
	}
	if !rules.some(func(r rule) bool { return r.test() != nil && live.busy(n, r, r.test().WaitFor).may(fail) }) {
		return errors.New("the node is not idle")
	}
	if live.busy(n, rules.rule, v1alpha1.WaitForEmptyNode) == pass {
		v.Checked["tests beside work that waitFor allows"]++
	}
	return nil
}

// checkRunHasPlace: no run is doubled, and maxConcurrent holds.
func (v view) checkRunHasPlace(run *run) error {
	running := 0
	for _, other := range v.testPods() {
		// A restore brings pods back that the manager has seen go, and may give a cluster two leaders.
		known := other.run.createdAt.After(v.store.RestoredAt().Add(twoLeaders))
		switch {
		case other.run == run || !other.active() || !known || v.mayBeUnseen(other):
		case other.run.node == run.node:
			return fmt.Errorf("pod %s runs there already", other.Name)
		case other.run.of(run.rule, run.check) && !other.run.cutOff:
			running++
		}
	}
	hasRoom := func(r rule) bool { return r.test() != nil && running < int(*r.test().MaxConcurrent) }
	if !run.cutOff && !v.unhurried().versionsOf(run.rule).some(hasRoom) {
		return fmt.Errorf("maxConcurrent has no room beside the %d that run", running)
	}
	return nil
}

// mayBeUnseen says that someone has deleted a pod's task, and that the watch may not have brought the pod yet.
func (v view) mayBeUnseen(pod testPod) bool {
	t := v.store.Get(apiserver.Tasks, pod.Name)
	orphaned := t == nil || string(t.GetUID()) != pod.Annotations[v1alpha1.TestTaskAnnotation]
	return orphaned && !pod.run.createdAt.Before(earlier(v.Begun, v.Since(apiserver.Pods)))
}

// runsTest says that a test may be under way on a node.
func (s rest) runsTest(check int, n *node) func(option) bool {
	return func(o option) bool {
		return o.holds && o.tests[check].result == due && !o.faulty && !o.quarantined &&
			s.busy(n, o.r, o.r.test().WaitFor) == fail
	}
}

// checkPodsLeft: no pod is left behind, and none runs beside work or past its timeout.
func (s rest) checkPodsLeft() error {
	for _, pod := range s.testPods() {
		run := pod.run
		n := s.node(s.store.Get(apiserver.Nodes, run.nodeName))
		cutOff := n != nil && n.unreachable()
		if run.nodeName == s.unwritable || cutOff && pod.DeletionTimestamp != nil || s.untraceable(run) {
			continue
		}
		options := s.found[run.node].of(run.rule)
		keptForLogs := options.some(func(o option) bool { return o.tests[run.check].result == failed })
		switch {
		case keptForLogs && (hasEnded(pod.Pod) || cutOff):
		case !options.some(s.runsTest(run.check, n)) || hasEnded(pod.Pod):
			return fmt.Errorf("pod %s on %s is %s, and no rule needs it", pod.Name, run.nodeName, pod.Status.Phase)
		case overruns(pod.Pod) && !cutOff:
			return fmt.Errorf("pod %s on %s runs past its timeout", pod.Name, run.nodeName)
		}
	}
	return nil
}

// untraceable says that nothing is left to tell a manager that starts now to look for test pods.
func (s rest) untraceable(r *run) bool {
	hasTest := slices.ContainsFunc(slices.Collect(maps.Values(s.rules)), func(r rule) bool { return r.test() != nil })
	return r.orphaned && !hasTest && len(s.tasks(func(t *task) bool { return t.Spec.Test != nil })) == 0
}

// stalled says that a run is due, and has neither a pod nor a reason to wait.
func (s rest) stalled(n *node, o option) bool {
	check, has := o.r.testIndex()
	if !has || !s.runsTest(check, n)(o) || s.podSpecs()[0] == "" || !s.readyForTest(n, o) {
		return false
	}
	return s.hasPlace(o.r, check, n) && !s.mayBackOff(o.r, n, check, o.dueAt[check].earliest)
}

// hasPlace counts no pod whose kubelet does not report.
func (s rest) hasPlace(r rule, check int, n *node) bool {
	room := int(*r.test().MaxConcurrent)
	if s.unwritable != "" {
		room-- // That node may have a place.
	}
	for _, pod := range s.testPods() {
		on := s.node(s.store.Get(apiserver.Nodes, pod.run.nodeName))
		switch {
		case hasEnded(pod.Pod):
		case pod.run.nodeName == n.Name:
			return false
		case pod.run.of(r.UID, check) && (on == nil || !on.unreachable()):
			room--
		}
	}
	return room > 0
}

// readyForTest leaves it open whether a pod may start under the taint of another rule.
func (s rest) readyForTest(n *node, o option) bool {
	shared := slices.ContainsFunc(s.found[n.UID], func(other *options) bool {
		return other.rule.UID != o.r.UID && other.some(func(o option) bool { return o.holds })
	})
	otherGate := shared || slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool {
		return taint{t.Key, t.Effect} != o.r.taint() && strings.HasPrefix(t.Key, v1alpha1.TaintPrefix)
	})
	settled := o.rebooted == nil || s.hasLasted(o.rebootedAt, rebootWait) == pass
	return !otherGate && n.schedulable() && settled && s.requirements(o.r, n, o.rebooted) == pass
}
