package simulation

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/simulation/apiserver"
)

const (
	testNamespace, templateName = "node-tests", "burn-in"
	// testAnnotation says what a test does on a node.
	testAnnotation          = "example.com/burn-in"
	testLength, testTimeout = 2 * time.Second, 8 * time.Second
)

var testFact = checkFact("burn-in", []string{"passing", "failing", "hanging", "unable to pull"},
	func(w world, node *corev1.Node, state string) {
		w.editNode(node.Name, func(node *corev1.Node) { setOrDelete(&node.Annotations, testAnnotation, state) })
	},
	func(g *generator) v1alpha1.Check {
		return v1alpha1.Check{Test: &v1alpha1.TestCheck{
			Namespace: testNamespace, PodTemplate: templateName, Timeout: &metav1.Duration{Duration: testTimeout},
			Retries: new(g.Int32N(2)), MaxConcurrent: new(1 + g.Int32N(2)),
		}}
	})

// testActions are for scenarios with tests. New nodes and rechecks are what makes runs due.
var testActions = []action{
	{3, func(g *generator) step {
		return putTemplate(pick(g, "tolerates all", "tolerates all", "tolerates nothing", "is deleted"))
	}},
	{3, (*generator).deleteTestPods},
	{8, (*generator).rejoin},
	{8, (*generator).recheck},
}

func putTemplate(form string) step {
	return change(func(w world) {
		template := &corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: testNamespace, Name: templateName}}
		template.Template.Spec.Containers = []corev1.Container{{Name: "test", Image: "example.com/burn-in"}}
		switch form {
		case "is deleted":
			w.remove(apiserver.PodTemplates, apiserver.Key(testNamespace, templateName))
			return
		case "tolerates all":
			template.Template.Spec.Tolerations = tolerateAll
		}
		w.Put(apiserver.PodTemplates, template)
	}, "the PodTemplate %s", form)
}

func (g *generator) deleteTestPods() step {
	name := g.node()
	return change(func(w world) {
		for _, pod := range w.List(apiserver.Pods) {
			if pod.GetNamespace() == testNamespace && metav1.GetControllerOf(pod).Name == name {
				w.Delete(apiserver.Pods, apiserver.Key(testNamespace, pod.GetName()))
			}
		}
	}, "%s: someone deletes its test pods", name)
}

// runTestPod is the scheduler and the kubelet. There is no garbage collector: the manager must delete its pods.
func (w world) runTestPod(stored *corev1.Pod) {
	node := w.node(metav1.GetControllerOf(stored).Name)
	update := func(do func(*corev1.Pod)) { edit(w, apiserver.Pods, apiserver.Key(testNamespace, stored.Name), do) }
	switch {
	case stored.DeletionTimestamp != nil:
		update(func(pod *corev1.Pod) { pod.Finalizers = nil })
	case node == nil || stored.Status.Phase == corev1.PodSucceeded || stored.Status.Phase == corev1.PodFailed:
	case stored.Spec.ActiveDeadlineSeconds != nil:
		update(endAtDeadline)
	case stored.Spec.NodeName == "":
		if takes(node, &stored.Spec) {
			update(func(pod *corev1.Pod) { pod.Spec.NodeName, pod.Finalizers = node.Name, []string{gracePeriod} })
		}
	default:
		if status, changes := nextStatus(stored.Status, node.Annotations[testAnnotation]); changes {
			update(func(pod *corev1.Pod) { pod.Status = status })
		}
	}
}

func endAtDeadline(pod *corev1.Pod) {
	pod.Status.Phase, pod.Status.Reason = corev1.PodFailed, "DeadlineExceeded"
	for i, status := range pod.Status.ContainerStatuses {
		if running := status.State.Running; running != nil {
			exit := &corev1.ContainerStateTerminated{ExitCode: 137, StartedAt: running.StartedAt, FinishedAt: apiserver.Now()}
			pod.Status.ContainerStatuses[i].State = corev1.ContainerState{Terminated: exit}
		}
	}
}

func nextStatus(status corev1.PodStatus, test string) (next corev1.PodStatus, changes bool) {
	with := func(phase corev1.PodPhase, state corev1.ContainerState) corev1.PodStatus {
		return corev1.PodStatus{Phase: phase, ContainerStatuses: []corev1.ContainerStatus{{Name: "test", State: state}}}
	}
	if status.Phase != corev1.PodRunning {
		if test == "unable to pull" {
			waiting := &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}
			return with(corev1.PodPending, corev1.ContainerState{Waiting: waiting}), status.ContainerStatuses == nil
		}
		running := &corev1.ContainerStateRunning{StartedAt: apiserver.Now()}
		return with(corev1.PodRunning, corev1.ContainerState{Running: running}), true
	}
	started, phase := status.ContainerStatuses[0].State.Running.StartedAt, corev1.PodSucceeded
	exit := &corev1.ContainerStateTerminated{StartedAt: started, FinishedAt: apiserver.Now()}
	if test == "failing" {
		exit.ExitCode, phase = 1, corev1.PodFailed
	}
	ends := test != "hanging" && time.Since(started.Time) >= testLength
	return with(phase, corev1.ContainerState{Terminated: exit}), ends
}
