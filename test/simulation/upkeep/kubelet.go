package upkeep

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

const (
	testLength = 3 * time.Second
	// gracePeriod is the finalizer that keeps a deleted pod until its kubelet has ended it.
	gracePeriod = "example.com/grace-period"
	// A good machine's number differs from run to run, by up to the noise.
	goodSpeed, slowSpeed, noise = 700, 400, 14
)

type runKey struct{ task, node types.UID }

// run is what a test's pod has really done.
type run struct {
	machine *Machine
	life    string
	began   time.Time
	// exit is how its container ended, once it has.
	exit *corev1.ContainerStateTerminated
	// peer is the other rank, from when both run. Their time begins then.
	peer *run
	// overlap names a job that ran beside it and should not have. overlapAt is when that was first so.
	overlap   string
	overlapAt time.Time
	// outcome is empty unless the test has come to its end. killed says that it never will.
	outcome outcome
	killed  bool
	// ownFault says that the machine had a fault that this test can find.
	ownFault bool
}

type outcome string

const (
	passed     outcome = "passed"
	passedSlow outcome = "exited with 0 and a low number"
	failed     outcome = "failed"
	lostPeer   outcome = "failed, as its peer was gone"
)

func keyOfRun(pod *corev1.Pod) runKey {
	return runKey{types.UID(pod.Annotations[v1alpha1.TestTaskAnnotation]), metav1.GetControllerOf(pod).UID}
}

func checkOf(pod *corev1.Pod) string { return pod.Labels[v1alpha1.TestCheckLabel] }

// runTests is the scheduler and the kubelet. There is no garbage collector: the manager must delete its pods.
func (m *Machine) runTests(pods []*corev1.Pod) {
	for _, listed := range pods {
		pod, _ := m.pool.store.Get(apiserver.Pods, keyOf(listed)).(*corev1.Pod)
		switch {
		case pod == nil || !isTest(pod) || m.down() && pod.Spec.NodeName != "":
		case pod.DeletionTimestamp != nil:
			m.pool.kill(pod)
			m.pool.remove(apiserver.Pods, keyOf(pod))
		case ended(pod) || keyOfRun(pod).node != m.uid:
		case pod.Spec.NodeName == "":
			m.bind(pod, pods)
		case pod.Status.StartTime == nil:
			m.begin(pod)
		default:
			m.follow(pod)
		}
	}
}

func (m *Machine) bind(pod *corev1.Pod, others []*corev1.Pod) {
	taken := slices.ContainsFunc(others, hasGPU) || slices.ContainsFunc(m.jobs.running, hasGPU) || m.jobs.next != nil
	if m.takes(&pod.Spec) && (!taken || !wantsGPU(pod)) {
		m.pool.editPod(pod, func(pod *corev1.Pod) {
			pod.Spec.NodeName = m.name
			pod.Finalizers = []string{gracePeriod}
		})
	}
}

func (m *Machine) begin(pod *corev1.Pod) {
	r := &run{machine: m, life: m.life(), began: time.Now()} // After a restore, a pod may begin again.
	m.pool.runs[keyOfRun(pod)] = r
	m.noteOverlap(pod, r)
	m.pool.editPod(pod, func(pod *corev1.Pod) {
		running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: apiserver.Now()}}
		pod.Status = corev1.PodStatus{
			Phase: corev1.PodRunning, StartTime: new(apiserver.Now()), PodIP: fmt.Sprint("10.0.0.", m.slot),
			ContainerStatuses: []corev1.ContainerStatus{{Name: pod.Spec.Containers[0].Name, State: running}},
		}
	})
	if checkOf(pod) == Fabric && env(pod, "RANK") == "1" {
		m.connect(pod, r)
	}
}

// connect has rank 1 find rank 0 by its address.
func (m *Machine) connect(pod *corev1.Pod, r *run) {
	slot := slices.IndexFunc(m.pool.machines, func(other *Machine) bool {
		return env(pod, "MASTER_ADDR") == fmt.Sprint("10.0.0.", other.slot)
	})
	if slot < 0 {
		return
	}
	if first := m.pool.runs[runKey{keyOfRun(pod).task, m.pool.machines[slot].uid}]; first != nil && first.alive() {
		r.peer, first.peer = first, r
		first.began = r.began
	}
}

func env(pod *corev1.Pod, name string) string {
	for _, variable := range pod.Spec.Containers[0].Env {
		if variable.Name == name {
			return variable.Value
		}
	}
	return ""
}

func (r *run) alive() bool { return !r.killed && !r.machine.down() && r.life == r.machine.life() }

func (m *Machine) noteOverlap(pod *corev1.Pod, r *run) {
	if work := m.work(m.pool.test(checkOf(pod)).WaitFor); len(work) > 0 && r.overlap == "" && r.outcome == "" {
		r.overlap = work[0].Name
		r.overlapAt = time.Now()
	}
}

// follow moves on a pod that runs. One that a restore has brought back ends as it did before.
func (m *Machine) follow(pod *corev1.Pod) {
	r, deadline := m.pool.runs[keyOfRun(pod)], pod.Spec.ActiveDeadlineSeconds
	m.noteOverlap(pod, r)
	switch {
	case r.outcome != "":
		m.finish(pod, r)
	case !r.alive():
		m.pool.end(pod, "", corev1.ContainerStateTerminated{ExitCode: 137, Reason: "Unknown"})
	case deadline != nil && time.Since(pod.Status.StartTime.Time).Seconds() >= float64(*deadline):
		r.killed = true
		m.pool.end(pod, "DeadlineExceeded", corev1.ContainerStateTerminated{ExitCode: 137, Reason: "Error"})
	case time.Since(r.began) < testLength || r.peer == nil && env(pod, "RANK") == "0":
	case checkOf(pod) == Fabric:
		m.pool.testLink(r)
		m.finish(pod, r)
	default:
		m.burnIn(r)
		m.finish(pod, r)
	}
}

func (m *Machine) burnIn(r *run) {
	m.burnIns++
	symptom := m.Fault.Symptom
	r.ownFault = symptom == FailsTest || symptom == Slow || symptom == Flaky && m.burnIns%3 == 0
	switch {
	case m.pool.TestIsBroken || r.ownFault && symptom != Slow:
		r.outcome = failed
	case r.ownFault:
		r.outcome = passedSlow
	default:
		r.outcome = passed
	}
}

// testLink gives both ranks the same outcome. If the test has a number, a bad link is only slow.
func (p *Pool) testLink(r *run) {
	if r.peer == nil || !r.peer.alive() {
		r.outcome = lostPeer
		return
	}
	r.ownFault = r.machine.Fault.Symptom == BadLink
	r.peer.ownFault = r.peer.machine.Fault.Symptom == BadLink
	switch bad := r.ownFault || r.peer.ownFault; {
	case p.SwitchIsDown || bad && len(p.test(Fabric).Measurements) == 0:
		r.outcome = failed
	case bad:
		r.outcome = passedSlow
	default:
		r.outcome = passed
	}
	r.peer.outcome = r.outcome
}

func (m *Machine) finish(pod *corev1.Pod, r *run) {
	exit := corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error"}
	if speed, succeeds := map[outcome]int64{passed: goodSpeed, passedSlow: slowSpeed}[r.outcome]; succeeds {
		speed += r.began.UnixMilli()/TickInterval.Milliseconds()%(2*noise) - noise
		exit = corev1.ContainerStateTerminated{Reason: "Completed", Message: fmt.Sprintf("done\n%s=%d\n", Speed, speed)}
	}
	m.pool.note("%s on %s %s", strings.TrimSuffix(pod.Name, "-rank1"), m.name, r.outcome)
	m.pool.end(pod, "", exit)
}

func (p *Pool) kill(pod *corev1.Pod) {
	if r := p.runs[keyOfRun(pod)]; r != nil {
		r.killed = true
	}
}

func (p *Pool) end(pod *corev1.Pod, reason string, exit corev1.ContainerStateTerminated) {
	p.editPod(pod, func(pod *corev1.Pod) {
		state := &pod.Status.ContainerStatuses[0].State
		exit.StartedAt = state.Running.StartedAt
		exit.FinishedAt = apiserver.Now()
		r := p.runs[keyOfRun(pod)]
		r.exit = cmp.Or(r.exit, &exit)
		*state = corev1.ContainerState{Terminated: r.exit}
		pod.Status.Reason = reason
		pod.Status.Phase = corev1.PodFailed
		if r.exit.ExitCode == 0 {
			pod.Status.Phase = corev1.PodSucceeded
		}
	})
}
