package model

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

// testPod is a pod that the manager has created.
type testPod struct{ *corev1.Pod }

func (p testPod) rule() types.UID { return types.UID(p.Labels[v1alpha1.TestRuleLabel]) }
func (p testPod) check() string   { return p.Labels[v1alpha1.TestCheckLabel] }
func (p testPod) node() types.UID { return metav1.GetControllerOf(p).UID }

func (p testPod) runs(rule types.UID, check string) bool {
	return p.rule() == rule && p.check() == check
}

func (p testPod) active() bool {
	return p.Status.Phase != corev1.PodSucceeded && p.Status.Phase != corev1.PodFailed
}

func (m *Model) testPods() (pods []testPod) {
	for _, object := range m.store.List(apiserver.Pods) {
		if pod := (testPod{object.(*corev1.Pod)}); pod.rule() != "" {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (v view) checkPodWrite(change apiserver.Change) error {
	pod := testPod{change.Object().(*corev1.Pod)}
	switch {
	case pod.rule() == "":
		return fmt.Errorf("pod %s, which is no test's, was written", pod.Name)
	case change.Before != nil:
		return nil
	}
	v.Checked["test pods"]++
	if err := v.checkNewPod(pod); err != nil {
		return fmt.Errorf("pod %s was created for %s, but %w", pod.Name, metav1.GetControllerOf(pod).Name, err)
	}
	return nil
}

// checkNewPod: no run is doubled, and maxConcurrent holds.
func (v view) checkNewPod(pod testPod) error {
	// The node is read live before each create, so a late watch is no excuse.
	live := v.viewAt(apiserver.Horizon{Decided: v.Decided})
	due := func(n *node) bool { return n.UID == pod.node() && n.record[pod.rule()].Tests[pod.check()].due() }
	if !live.someNode(due) {
		return errors.New("no run is due there")
	}
	running := 0
	for _, other := range v.testPods() {
		// A restore brings pods back that the manager has seen go, and may give a cluster two leaders.
		known := v.createdAt[other.UID].After(v.store.RestoredAt().Add(twoLeaders))
		switch {
		case other.UID == pod.UID || !other.active() || !known:
		case other.node() == pod.node():
			return fmt.Errorf("pod %s runs there already", other.Name)
		case other.runs(pod.rule(), pod.check()):
			running++
		}
	}
	hasRoom := func(r rule) bool {
		return r.UID == pod.rule() && slices.ContainsFunc(r.tests(), func(check v1alpha1.Check) bool {
			return check.Name == pod.check() && running < int(*check.Test.MaxConcurrent)
		})
	}
	if !slices.ContainsFunc(v.unhurried().ruleVersions(), func(r versions) bool { return r.some(hasRoom) }) {
		return fmt.Errorf("maxConcurrent has no room beside the %d that run", running)
	}
	return nil
}

// checkPodsLeft: no pod is left behind.
func (s rest) checkPodsLeft() error {
	for _, pod := range s.testPods() {
		name := metav1.GetControllerOf(pod).Name
		if name == s.unwritable {
			continue
		}
		n := s.node(s.store.Get(apiserver.Nodes, name))
		r, ruleExists := s.rules[pod.rule()]
		if n == nil || n.UID != pod.node() || !ruleExists {
			return fmt.Errorf("pod %s is left behind by its rule, or by %s", pod.Name, name)
		}
		run := n.record[r.UID].Tests[pod.check()]
		runs, keptForLogs := run.due() && r.enforces(n) && n.holds(r.UID), run.Result == failed
		if pod.active() && !runs || !pod.active() && !keptForLogs {
			return fmt.Errorf("pod %s on %s is %s, and its run is %+v", pod.Name, name, pod.Status.Phase, run)
		}
	}
	return nil
}

// checkRunsGoOn: a due run has its pod or a reason to wait, and none outlasts its timeout.
func (s rest) checkRunsGoOn(r rule, n *node) error {
	for _, check := range r.tests() {
		switch run := n.record[r.UID].Tests[check.Name]; {
		case !run.due():
		case !run.StartedAt.IsZero() && s.now.Sub(run.StartedAt) > check.Test.Timeout.Duration:
			return fmt.Errorf("test %s has run past its timeout", check.Name)
		case s.hasPlace(r, check, n) && s.readyForTest(r, n) && s.hasTemplate(check.Test):
			return fmt.Errorf("test %s is due, and has no pod", check.Name)
		}
	}
	return nil
}

func (s rest) hasPlace(r rule, check v1alpha1.Check, n *node) bool {
	room := int(*check.Test.MaxConcurrent)
	if s.unwritable != "" {
		room-- // That node may have a place.
	}
	for _, pod := range s.testPods() {
		if pod.active() && pod.node() == n.UID {
			return false
		}
		if pod.active() && pod.runs(r.UID, check.Name) {
			room--
		}
	}
	return room > 0
}

// readyForTest leaves it open whether a pod may start under the taint of another rule.
func (s rest) readyForTest(r rule, n *node) bool {
	otherGate := len(n.owners(r.taint())) > 1 || slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool {
		return taint{t.Key, t.Effect} != r.taint() && strings.HasPrefix(t.Key, v1alpha1.TaintPrefix)
	})
	return !otherGate && n.schedulable() && s.judgeWithoutTests(r, n).and(s.sinceReboot(r, n)) == pass
}
