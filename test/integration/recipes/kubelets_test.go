//go:build e2e

package recipes

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// This file plays the kubelets and the containers, while a test waits. It creates no pod, and binds none.

// fault keeps a component from becoming Ready on a node. If silent, it is Ready but writes nothing.
type fault struct {
	component *component
	silent    bool
}

func (s *site) nodes() []*corev1.Node {
	nodes, err := s.shared.nodeCache.List(labels.SelectorFromSet(labels.Set{siteLabel: s.name}))
	s.Must(err)
	return nodes
}

func (s *site) podsOf(c *component) []*corev1.Pod {
	pods, err := s.shared.podCache.Pods(s.local(c.namespace)).List(labels.SelectorFromSet(labels.Set{"app": c.name}))
	s.Must(err)
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

// isUp says that a component has a Ready pod on the node, or with no name on any node.
func (s *site) isUp(c *component, node string) bool {
	return slices.ContainsFunc(s.podsOf(c), func(pod *corev1.Pod) bool {
		return check.PodReady(pod) && (node == "" || pod.Spec.NodeName == node)
	})
}

func (s *site) play() {
	for _, node := range s.nodes() {
		for _, c := range s.components {
			if !s.created[c] && s.isUp(c.createdBy, "") && node.Labels[gpuLabel] != "" {
				s.create(c)
			}
			for _, pod := range s.podsOf(c) {
				if pod.Spec.NodeName == node.Name {
					s.playPod(c, pod, node)
				}
			}
		}
		s.endTests(node.Name)
	}
}

func (s *site) playPod(c *component, pod *corev1.Pod, node *corev1.Node) {
	ready := s.canBeReady(c, node)
	if ready == check.PodReady(pod) {
		return
	}
	status := corev1.ConditionFalse
	if ready {
		status = corev1.ConditionTrue
		if c.writes != nil && s.faults[node.Name].component != c {
			c.writes(s, node.Name)
		}
	}
	s.Must(client.IgnoreNotFound(s.SetPodReady(s.T.Context(), pod.Namespace, pod.Name, status)))
}

func (s *site) canBeReady(c *component, node *corev1.Node) bool {
	hasNetwork := c.hostNetwork || hasCondition(node, corev1.NodeReady, corev1.ConditionTrue)
	waitsForAny := slices.ContainsFunc(c.needs, func(other *component) bool { return !s.isUp(other, "") })
	waitsOnNode := slices.ContainsFunc(c.needsOnNode, func(other *component) bool { return !s.isUp(other, node.Name) })
	isDown := s.faults[node.Name] == fault{component: c}
	return hasNetwork && !waitsForAny && !waitsOnNode && !isDown
}

func (s *site) endTests(node string) {
	pods, err := s.shared.podCache.Pods(testcluster.TestNamespace).List(labels.Everything())
	s.Must(err)
	for _, pod := range pods {
		isWaiting := pod.Spec.NodeName == node && pod.Status.Phase == corev1.PodPending
		if isWaiting && pod.Labels[v1alpha1.TestRuleLabel] != "" && s.faults[node].component != testPod {
			exit := corev1.ContainerStateTerminated{Reason: "Completed", Message: s.messages[node]}
			status := testcluster.PodStatus(pod, corev1.PodSucceeded, corev1.ContainerState{Terminated: &exit})
			status.PodIP = "192.0.2.1" // Rank 1 of a pair waits for it.
			s.Must(client.IgnoreNotFound(s.SetPodStatus(s.T.Context(), pod, status)))
		}
	}
}

// fix ends a node's fault.
func (s *site) fix(node string) {
	if f := s.faults[node]; f.silent {
		f.component.writes(s, node)
	}
	delete(s.faults, node)
}

func (s *site) await(what string, check func() error) {
	s.T.Helper()
	s.Eventually(what, func() error { s.play(); return check() })
}

// stays is long enough for the controller and the scheduler to act on what has just happened.
func (s *site) stays(what string, check func() error) {
	s.T.Helper()
	s.Consistently(what, 3*time.Second, func() error { s.play(); return check() })
}

// isHeld is a check that each of the nodes has a taint of the site's rules, or that none has.
func (s *site) isHeld(want bool, nodes ...string) func() error {
	return func() error {
		for _, name := range nodes {
			node, err := s.shared.nodeCache.Get(name)
			if err != nil {
				return err
			}
			holds := func(rule *harness.Rule) bool { return harness.HasTaint(node, harness.TaintOf(rule)) }
			if slices.ContainsFunc(s.rules, holds) != want {
				return harness.Want(false, "node %s has the taints %v; not up there: %v", name, node.Spec.Taints, s.notUp(name))
			}
		}
		return nil
	}
}

func (s *site) notUp(node string) (names []string) {
	for _, c := range s.components {
		if !s.isUp(c, node) {
			names = append(names, c.name)
		}
	}
	return names
}

// awaitApps waits until the nodes are released, and the scheduler has placed the app of each.
func (s *site) awaitApps(nodes ...string) {
	s.T.Helper()
	s.await("the nodes are released", s.isHeld(false, nodes...))
	for _, node := range nodes {
		s.await("the app is on "+node, s.hasApp(node, true))
	}
}

func (s *site) hasApp(node string, want bool) func() error {
	return func() error {
		app, err := s.shared.podCache.Pods(s.local("default")).Get(node)
		if err != nil {
			return err
		}
		return harness.Want((app.Spec.NodeName != "") == want, "it has the conditions %v", app.Status.Conditions)
	}
}

func hasCondition(node *corev1.Node, conditionType corev1.NodeConditionType, status corev1.ConditionStatus) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == conditionType && c.Status == status
	})
}
