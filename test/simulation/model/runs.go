package model

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

const (
	// TestNamespace has the PodTemplate and the test pods. The image of the first container names the pod spec.
	TestNamespace = "node-tests"
	// TemplateName is that PodTemplate.
	TemplateName = "burn-in"
	// TestTimeout is that of every test.
	TestTimeout = 8 * time.Second
	// leastTimeout allows for a pod's times being whole seconds.
	leastTimeout = TestTimeout - 2*time.Second
	// maxInterruptions of a run make a failed attempt.
	maxInterruptions = 3
)

// run is all that has happened to one test pod. A restore takes none of it back, as the manager may have seen it.
type run struct {
	pod, node, rule              types.UID
	name, nodeName               string
	check                        int
	podSpec, machineType, bootID string
	// endedAt is when it first had a result, and judgedAt when the manager ended its task.
	createdAt, endedAt, judgedAt time.Time

	started, succeeded, exitedBadly, overran, unstartable bool
	// cutOff says that its kubelet has been unreachable.
	cutOff bool
	// orphaned says that someone has deleted its task.
	orphaned bool
}

func (r *run) of(rule types.UID, check int) bool { return r.rule == rule && r.check == check }

func isTestPod(pod *corev1.Pod) bool { return pod.Labels[v1alpha1.TestRuleLabel] != "" }

func (m *Model) runOf(pod *corev1.Pod) *run {
	runs := m.runs[metav1.GetControllerOf(pod).UID]
	return runs[slices.IndexFunc(runs, func(r *run) bool { return r.pod == pod.UID })]
}

func (m *Model) observePod(change apiserver.Change) {
	pod := change.Object().(*corev1.Pod)
	if !isTestPod(pod) {
		return
	}
	if change.Before == nil {
		m.addRun(pod)
		return
	}
	r, state := m.runOf(pod), ownState(pod)
	r.overran = r.overran || overruns(change.Before.(*corev1.Pod))
	r.started = r.started || state.Running != nil || len(pod.Status.InitContainerStatuses) > 0
	switch exit := state.Terminated; {
	case pod.Status.Reason == "UnexpectedAdmissionError", exit != nil && exit.Reason == "StartError":
		r.unstartable = true
	case exit == nil || pod.Status.Reason != "":
		return
	case exit.Reason == "Error":
		r.exitedBadly = true
	case exit.Reason == "Completed" && !r.succeeded:
		r.succeeded = true
		m.passes = append(m.passes, r)
	}
	if r.endedAt.IsZero() {
		r.endedAt = change.At
	}
}

func (m *Model) addRun(pod *corev1.Pod) {
	owner := metav1.GetControllerOf(pod)
	r := &run{
		pod: pod.UID, node: owner.UID, rule: types.UID(pod.Labels[v1alpha1.TestRuleLabel]),
		name: pod.Name, nodeName: owner.Name, check: slices.Index(TestNames[:], pod.Labels[v1alpha1.TestCheckLabel]),
		podSpec: pod.Spec.Containers[0].Image, createdAt: time.Now(),
	}
	for _, n := range m.nodes {
		if n.UID == owner.UID {
			r.machineType = n.machineType()
			break
		}
	}
	if n := m.node(m.store.Get(apiserver.Nodes, owner.Name)); n != nil {
		r.bootID = n.Status.NodeInfo.BootID
		r.cutOff = n.unreachable()
	}
	m.runs[r.node] = append(m.runs[r.node], r)
}

func (m *Model) noteUnreachable(n *node) {
	for _, r := range m.runs[n.UID] {
		r.cutOff = r.cutOff || n.unreachable()
	}
}

// ownState is that of the template's container. Any after it was injected.
func ownState(pod *corev1.Pod) corev1.ContainerState {
	if len(pod.Status.ContainerStatuses) == 0 {
		return corev1.ContainerState{}
	}
	return pod.Status.ContainerStatuses[0].State
}

// overruns says that the pod itself shows a container that has been running for too long.
func overruns(pod *corev1.Pod) bool {
	states := []corev1.ContainerState{ownState(pod)}
	for _, status := range pod.Status.InitContainerStatuses {
		states = append(states, status.State)
	}
	return slices.ContainsFunc(states, func(state corev1.ContainerState) bool {
		return state.Running != nil && time.Since(state.Running.StartedAt.Time) >= leastTimeout
	})
}

// storedPod is nil for a pod that is gone.
func (m *Model) storedPod(r *run) *corev1.Pod {
	pod, _ := m.store.Get(apiserver.Pods, apiserver.Key(TestNamespace, r.name)).(*corev1.Pod)
	if pod != nil && pod.UID == r.pod {
		return pod
	}
	return nil
}

func (m *Model) runsSince(n *node, rule types.UID, check int, since time.Time) (runs []*run) {
	for _, r := range m.runs[n.UID] {
		if r.of(rule, check) && !r.createdAt.Before(since) {
			runs = append(runs, r)
		}
	}
	return runs
}

func (m *Model) hasPassed(podSpec string) bool {
	return slices.ContainsFunc(m.passes, func(r *run) bool { return r.podSpec == podSpec })
}

// failedByItself says that a run may count as a failed attempt, whatever the others did.
func (m *Model) failedByItself(r *run) bool {
	pod := m.storedPod(r)
	return r.exitedBadly || r.overran || pod != nil && overruns(pod) || r.unstartable && m.hasPassed(r.podSpec)
}

// mayHaveFailed includes a run that may have been interrupted, after enough others.
func (m *Model) mayHaveFailed(r *run) bool {
	started := 0
	for _, other := range m.runs[r.node] {
		if other.of(r.rule, r.check) && other.started && !other.createdAt.After(r.createdAt) {
			started++
		}
	}
	return m.failedByItself(r) || r.started && started >= maxInterruptions
}

// failedPodSpecs returns those under which the runs may have used up a test's attempts.
func (m *Model) failedPodSpecs(runs []*run, attempts int) (podSpecs []string) {
	failures, interruptions := map[string]int{}, 0
	for _, r := range runs {
		if m.failedByItself(r) {
			failures[r.podSpec]++
		} else if r.started {
			interruptions++
		}
	}
	// A run that failed under another pod spec may have been taken for an interruption.
	for _, r := range runs {
		others := interruptions
		for podSpec, count := range failures {
			if podSpec != r.podSpec {
				others += count
			}
		}
		if failures[r.podSpec]+others/maxInterruptions >= attempts && !slices.Contains(podSpecs, r.podSpec) {
			podSpecs = append(podSpecs, r.podSpec)
		}
	}
	return podSpecs
}

// surelyFailedLast says that the manager has acted on a failure, and that no run can have outdated it.
func (m *Model) surelyFailedLast(n *node) bool {
	return n.failure != nil && !slices.ContainsFunc(m.runs[n.UID], func(r *run) bool {
		return r.succeeded && (r.rule != n.failure.rule || !r.createdAt.Before(n.failure.dueAt))
	})
}

// passedSince says that the manager may have learned, after a moment, of a pass on another node of a machine type.
func (m *Model) passedSince(podSpec, machineType string, node types.UID, moment time.Time) bool {
	return slices.ContainsFunc(m.passes, func(r *run) bool {
		alike := r.podSpec == podSpec && r.machineType == machineType && r.node != node
		return alike && (r.judgedAt.IsZero() || !r.judgedAt.Before(moment))
	})
}

// failedAt is the earliest moment at which a failed test may have got its result.
func (m *Model) failedAt(n *node, rule types.UID, check int, s standing) time.Time {
	for _, r := range m.runsSince(n, rule, check, s.dueAt[check].earliest) {
		if r.podSpec == s.tests[check].podSpec && m.mayHaveFailed(r) {
			return r.createdAt
		}
	}
	return s.dueAt[check].earliest
}

func (m *Model) mayBeOwnFailure(n *node, rule types.UID, check int, s standing) bool {
	return m.passedSince(s.tests[check].podSpec, n.machineType(), n.UID, m.failedAt(n, rule, check, s))
}

// podSpecs returns those that the manager may take for the present one. A missing template gives an empty one.
func (v view) podSpecs() []string {
	return remember(v, question{about: "pod specs"}, func() (all []string) {
		for _, found := range states(v, apiserver.PodTemplates, func(*corev1.PodTemplate) bool { return true }) {
			if all = append(all, ""); len(found) > 0 {
				all[len(all)-1] = found[0].Template.Spec.Containers[0].Image
			}
		}
		return all
	})
}
