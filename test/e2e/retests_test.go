//go:build e2e && linux

package e2e

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

const (
	// device is an extended resource, of which each node has one. The scheduler and the kubelet count it as they do a GPU.
	device = "example.com/gpu"
	// rounds is how often each kind of job is timed on each node.
	rounds = 2
)

// testRetests has jobs arrive on nodes that are being retested, and logs how much later they start than on an idle node.
// One node's test ends on SIGTERM, as that of the recipe gpu-pool does. The other's has to be killed.
func testRetests(t *testing.T, e env) {
	idle, obliging, stubborn := e.addGuest("idle"), e.addGuest("ends-on-sigterm"), e.addGuest("ignores-sigterm")
	idle.addDevice()
	e.kubectl("taint", "node", idle.name, v1alpha1.TaintPrefix+idle.pool+"-")
	obliging.enterService("trap 'exit 1' TERM; (" + untilDone + ") & wait $!")
	stubborn.enterService(untilDone)
	retested := []*guest{obliging, stubborn}
	finish := e.RecordNodes()

	t.Logf("seconds from the creation of a job's pod to its first command, on %d cores:", runtime.NumCPU())
	for range rounds {
		for _, usesDevice := range []bool{true, false} {
			for _, g := range retested {
				g.awaitRetest() // So that no other pod is starting.
			}
			usual := idle.timeJob(usesDevice, nil)
			for _, g := range retested {
				retest := g.awaitRetest()
				g.logDelay("mid-test", g.timeJob(usesDevice, retest), usual)
				g.AwaitTask(retest.Name, v1alpha1.TaskCanceled)
			}
		}
	}
	seeKillInMidTest(idle, obliging, stubborn)

	for _, node := range finish() {
		held := slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
			return node.Name != nodeName && strings.HasPrefix(taint.Key, v1alpha1.TaintPrefix)
		})
		e.Must(harness.Want(!held, "node %s had the taints %v", node.Name, node.Spec.Taints))
	}
	for _, g := range retested {
		g.DeleteAndWait(g.Rule(g.name))
		g.awaitNoTestPod()
	}
	e.kubectl("delete", "pods", "-l", "workload=job")
}

// seeKillInMidTest has work come and go unseen. On one node it preempts the test. On the other it runs beside the test,
// which then exits with 0. Neither run may count.
func seeKillInMidTest(idle, preempted, overlapped *guest) {
	first, second := preempted.awaitRetest(), overlapped.awaitRetest()
	restart := idle.killController()
	usual := idle.timeJob(true, nil)
	preempted.logDelay("no controller", preempted.timeJob(true, first), usual)
	usual = idle.timeJob(false, nil)
	overlapped.logDelay("no controller", overlapped.timeJob(false, nil), usual)
	overlapped.letEnd(second.Namespace, second.Name)
	overlapped.kubectl("wait", "-n", second.Namespace, "pod/"+second.Name, "--for=jsonpath={.status.phase}=Succeeded")

	restart()
	preempted.AwaitTask(first.Name, v1alpha1.TaskCanceled)
	overlapped.AwaitTask(second.Name, v1alpha1.TaskCanceled)
	for _, g := range []*guest{preempted, overlapped} {
		again := g.awaitRetest()
		g.letEnd(again.Namespace, again.Name)
		g.AwaitTask(again.Name, v1alpha1.TaskSucceeded)
	}
}

// killController gives no replica a chance to clean up, and keeps them all away.
func (e env) killController() (restart func()) {
	e.T.Helper()
	for _, pod := range e.pods(managerPods) {
		container := strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://")
		e.run("ctr", "--namespace", "k8s.io", "tasks", "kill", "--signal", "SIGKILL", container)
	}
	// Only the first node has the image.
	e.kubectl("patch", "-n", namespace, deployment, "-p",
		`{"spec": {"replicas": 0, "template": {"spec": {"nodeSelector": {"pool": "e2e"}}}}}`)
	e.kubectl("wait", "--for=delete", "pod", "-n", namespace, "-l", managerPods, "--timeout=2m")
	return func() {
		e.T.Helper()
		e.kubectl("scale", "-n", namespace, deployment, "--replicas=1")
		e.awaitController(namespace, 1)
	}
}

func oneDevice() corev1.ResourceList { return corev1.ResourceList{device: resource.MustParse("1")} }

func (g *guest) addDevice() {
	g.T.Helper()
	_, err := g.Clientset.CoreV1().Nodes().PatchStatus(g.T.Context(), g.name,
		fmt.Appendf(nil, `{"status": {"capacity": {%q: "1"}}}`, device))
	g.Must(err)
	g.Eventually("the kubelet offers the device", func() error {
		allocatable := g.Node(g.name).Status.Allocatable
		return harness.Want(allocatable.Name(device, resource.DecimalSI).Value() == 1, "it offers %v", allocatable)
	})
}

// enterService has the node pass a test that takes its device. From then on a retest is due whenever it is idle.
func (g *guest) enterService(script string) {
	g.T.Helper()
	g.addDevice()
	template := g.newTemplate("sh", "-c", script)
	template.Template.Spec.Containers[0].Resources.Limits = oneDevice()
	rule := g.newTestRule(template.Name, ample)
	rule.Spec.Checks[0].Test.Retest = &v1alpha1.Retest{Every: &metav1.Duration{Duration: time.Second}}
	g.Create(template, rule)
	g.letEnd(template.Namespace, g.awaitTasks("Running")[0].Name)
	g.AwaitReleased(g.name, rule)
}

// awaitRetest returns the pod of one that runs. Its task has the same name.
func (g *guest) awaitRetest() *corev1.Pod {
	g.T.Helper()
	pod := &corev1.Pod{}
	g.Eventually("a retest runs on "+g.name, func() error {
		tasks := g.tasks()
		i := slices.IndexFunc(tasks, func(task v1alpha1.NodeReadinessTask) bool {
			return task.Status.Phase == v1alpha1.TaskRunning && task.Spec.Test.Untainted
		})
		if i < 0 {
			return fmt.Errorf("its tasks are %+v", tasks)
		}
		return g.Client.Get(g.T.Context(), client.ObjectKey{Namespace: testcluster.TestNamespace, Name: tasks[i].Name}, pod)
	})
	return pod
}

// jobTimes are in seconds from the creation of a job's pod.
type jobTimes struct {
	usesDevice bool
	started    float64
	// testGone is 0 if no test had to make way.
	testGone float64
}

// timeJob runs a pod to its end on the node. The pod of a retest, if one is given, must go.
func (g *guest) timeJob(usesDevice bool, retest *corev1.Pod) jobTimes {
	g.T.Helper()
	job := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "job-", Namespace: "default", Labels: map[string]string{"workload": "job"}},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever, NodeSelector: map[string]string{"pool": g.pool},
			Containers: []corev1.Container{{
				Name: "main", Image: busybox, Command: []string{"cp", "/proc/uptime", corev1.TerminationMessagePathDefault},
			}},
		},
	}
	if usesDevice {
		job.Spec.Containers[0].Resources.Limits = oneDevice()
	}
	times := jobTimes{usesDevice: usesDevice}
	created := g.firstNumber(g.read("/proc/uptime")) // All nodes have the same kernel, and so the same clock.
	g.Create(job)
	if retest != nil {
		g.AwaitGone(retest)
		times.testGone = g.firstNumber(g.read("/proc/uptime")) - created
	}
	g.Eventually("the job has run", func() error {
		g.Must(g.Client.Get(g.T.Context(), client.ObjectKeyFromObject(job), job))
		g.Must(harness.Want(job.Status.Phase != corev1.PodFailed, "the job has failed: %+v", job.Status))
		statuses := job.Status.ContainerStatuses
		return harness.Want(len(statuses) == 1 && statuses[0].State.Terminated != nil, "its status is %+v", job.Status)
	})
	times.started = g.firstNumber(job.Status.ContainerStatuses[0].State.Terminated.Message) - created
	return times
}

func (e env) firstNumber(text string) float64 {
	e.T.Helper()
	first, _, _ := strings.Cut(text, " ")
	number, err := strconv.ParseFloat(first, 64)
	e.Must(err)
	return number
}

func (g *guest) logDelay(when string, job, onIdleNode jobTimes) {
	g.T.Helper()
	gone := "the test stays"
	if job.testGone > 0 {
		gone = fmt.Sprintf("the test is gone after %.2f", job.testGone)
	}
	g.T.Logf("%-13s  %s  device %-5t  %5.2f, idle %5.2f, delay %+5.2f; %s; load %.1f", when, g.name, job.usesDevice,
		job.started, onIdleNode.started, job.started-onIdleNode.started, gone, g.firstNumber(g.read("/proc/loadavg")))
}
