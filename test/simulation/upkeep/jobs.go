package upkeep

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/model"
)

// TickInterval is how often Pool.Tick must be called.
const TickInterval = 700 * time.Millisecond

const (
	workNamespace = "work"
	// bootAnnotation on a pod has the node's UID and the boot under which the pod began.
	bootAnnotation = "example.com/boot"
)

// oneGPU is all that a machine has.
var oneGPU = corev1.ResourceRequirements{Limits: corev1.ResourceList{"example.com/gpu": resource.MustParse("1")}}

// Job is work that tolerates no taint. With no length it runs until it is drained, or its machine reboots.
type Job struct {
	GPU    bool
	Length time.Duration
}

// jobs is the work of one machine.
type jobs struct {
	// next waits for the scheduler, which may first have to preempt a test.
	next    *Job
	started int
	drain   bool
	// running has the pods that had not ended at the last tick.
	running []*corev1.Pod
}

// Submit has a job run on the machine, if the scheduler finds that it fits.
func (m *Machine) Submit(job Job) { m.jobs.next = &job }

// Drain ends the machine's jobs.
func (m *Machine) Drain() { m.jobs.drain = true }

// life tells one boot of one node from all others.
func (m *Machine) life() string { return fmt.Sprint(m.uid, "/", m.bootID()) }

func (m *Machine) runJobs(pods []*corev1.Pod) {
	p := m.pool
	m.jobs.running = nil
	for _, pod := range pods {
		switch length := pod.Spec.ActiveDeadlineSeconds; {
		case isTest(pod):
		case ended(pod) || m.jobs.drain || pod.Annotations[bootAnnotation] != m.life():
			p.store.Delete(apiserver.Pods, keyOf(pod))
		case length != nil && !m.down() && time.Since(pod.CreationTimestamp.Time).Seconds() >= float64(*length):
			p.editPod(pod, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded })
		default:
			m.jobs.running = append(m.jobs.running, pod)
		}
	}
	m.jobs.drain = false
	// The same numbers are drawn whatever the manager does.
	job := Job{GPU: p.random.IntN(2) == 0, Length: time.Second << p.random.IntN(6)}
	if p.JobsEvery > 0 && p.random.Int64N(int64(p.JobsEvery)) < int64(TickInterval) && !p.Resting && m.jobs.next == nil {
		m.Submit(job)
	}
	if m.jobs.next != nil {
		m.schedule(*m.jobs.next, pods)
	}
}

// schedule preempts a test that has the GPU, if its priority is that of retests. The job then waits for it to go.
func (m *Machine) schedule(job Job, pods []*corev1.Pod) {
	m.jobs.next = nil
	if !m.takes(&corev1.PodSpec{}) {
		return
	}
	holder := slices.IndexFunc(pods, hasGPU)
	switch {
	case !job.GPU || holder < 0:
		m.start(job)
	case pods[holder].Spec.PriorityClassName == v1alpha1.RetestPriorityClass:
		m.jobs.next = &job
		m.pool.preempt(pods[holder])
	}
}

func (p *Pool) preempt(victim *corev1.Pod) {
	if victim.DeletionTimestamp != nil {
		return
	}
	p.note("the scheduler preempts %s", victim.Name)
	p.Checked["tests preempted"]++
	p.editPod(victim, func(pod *corev1.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.DisruptionTarget, Status: "True", Reason: corev1.PodReasonPreemptionByScheduler},
		}
	})
	p.store.Delete(apiserver.Pods, keyOf(victim))
}

func (m *Machine) start(job Job) {
	m.jobs.started++
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: workNamespace, Name: fmt.Sprint("job-", m.jobs.started, "-on-", m.name),
			Annotations: map[string]string{bootAnnotation: m.life()},
		},
		Spec:   corev1.PodSpec{NodeName: m.name, Containers: []corev1.Container{{Name: "job"}}},
		Status: corev1.PodStatus{Phase: corev1.PodRunning},
	}
	if job.GPU {
		pod.Spec.Containers[0].Resources = oneGPU
	}
	if job.Length > 0 {
		pod.Spec.ActiveDeadlineSeconds = new(int64(job.Length.Seconds()))
	}
	m.pool.note("%s starts: %+v", pod.Name, job)
	m.pool.store.Put(apiserver.Pods, pod)
	m.jobs.running = append(m.jobs.running, pod)
}

// takes says that the node's taints and its cordon let a pod in.
func (m *Machine) takes(pod *corev1.PodSpec) bool {
	node, cordon := m.node(), &corev1.Node{}
	if node == nil {
		return false
	}
	setTaint(cordon, corev1.TaintNodeUnschedulable, node.Spec.Unschedulable)
	return model.Admits(node, pod) && model.Admits(cordon, pod)
}

// work returns the jobs that keep the machine from being idle.
func (m *Machine) work(waitFor v1alpha1.WaitFor) (pods []*corev1.Pod) {
	for _, pod := range m.jobs.running {
		if waitFor != v1alpha1.WaitForNothing && (waitFor != v1alpha1.WaitForFreeDevices || hasGPU(pod)) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// lastingWork names a job that keeps the machine from ever being idle, if there is one.
func (m *Machine) lastingWork(waitFor v1alpha1.WaitFor) string {
	for _, pod := range m.work(waitFor) {
		if pod.Spec.ActiveDeadlineSeconds == nil || m.dead() {
			return pod.Name
		}
	}
	return ""
}

func (m *Machine) dead() bool { return m.down() && m.Fault.Outlook == Fatal }

func wantsGPU(pod *corev1.Pod) bool { return len(pod.Spec.Containers[0].Resources.Limits) > 0 }
func hasGPU(pod *corev1.Pod) bool   { return wantsGPU(pod) && pod.Spec.NodeName != "" && !ended(pod) }
func isTest(pod *corev1.Pod) bool   { return pod.Namespace == model.TestNamespace }

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
