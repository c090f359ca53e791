package plugin_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/explain"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/integration/harness"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

func (o operator) setPodStatus(pod *corev1.Pod, phase corev1.PodPhase, containers ...corev1.ContainerStatus) {
	o.T.Helper()
	pod, err := o.Clientset.CoreV1().Pods(pod.Namespace).Get(o.T.Context(), pod.Name, metav1.GetOptions{})
	o.Must(err)
	pod.Status.Phase, pod.Status.ContainerStatuses = phase, containers
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}
	o.Must(o.Client.Status().Update(o.T.Context(), pod))
}

func waitingContainer(reason string) corev1.ContainerStatus {
	state := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
	return corev1.ContainerStatus{Name: "main", Image: "example.com/app:1", State: state}
}

// crashLoop returns the statuses that a kubelet reports in one turn of a crash loop.
func crashLoop(restarts int32) []corev1.ContainerStatus {
	now := metav1.Now()
	exit := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, StartedAt: now, FinishedAt: now}}
	waiting := waitingContainer("CrashLoopBackOff")
	waiting.RestartCount, waiting.LastTerminationState = restarts, exit
	running, exited := waiting, waiting
	running.State, exited.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}}, exit
	return []corev1.ContainerStatus{running, exited, waiting}
}

func (o operator) awaitReason(rule, node, words string) {
	o.T.Helper()
	o.AwaitStatus(rule, words, func(s v1alpha1.NodeReadinessRuleStatus) bool {
		return slices.ContainsFunc(s.NodeEvaluations, func(n v1alpha1.NodeEvaluation) bool {
			return n.NodeName == node && len(n.Unmet) > 0 && strings.Contains(n.Unmet[0].Reason, words)
		})
	})
}

func testPodCauses(o operator) {
	const crash = `is in CrashLoopBackOff: container "main" exited with 1`
	agent, rule := testcluster.NewDaemonSet("default", "driver", tolerateAll), waitingFor("driver", "gpu")
	agent.Labels = map[string]string{"critical": "gpu"}
	o.Create(agent)
	type container = []corev1.ContainerStatus
	cases := []struct {
		phase      corev1.PodPhase
		containers container
		words      string
	}{
		{corev1.PodRunning, crashLoop(7)[2:], crash},
		{corev1.PodRunning, crashLoop(3)[:1], crash},
		{corev1.PodPending, container{waitingContainer("ErrImagePull")}, "cannot pull image example.com/app:1"},
		{corev1.PodPending, nil, "is Pending"},
		{corev1.PodSucceeded, nil, "has ended (Succeeded)"},
		{corev1.PodFailed, crashLoop(0)[1:2], `has ended (Failed): container "main" exited with 1`},
	}
	for i, tc := range cases {
		pod := testcluster.NewDaemonPod(agent, fmt.Sprint("gpu-", i))
		o.Create(harness.NewNode(pod.Spec.NodeName, "gpu"), pod)
		o.setPodStatus(pod, tc.phase, tc.containers...)
	}
	o.CreateInService(harness.NewNode("other", "none"))
	o.Create(harness.Unlimited(rule))
	for i, tc := range cases {
		node := fmt.Sprint("gpu-", i)
		o.awaitReason(rule.Name, node, tc.words)
		event := o.AwaitEvent(node, v1alpha1.ReasonTaintAdded).Message
		o.Must(harness.Want(strings.Contains(event, tc.words), "the event %q lacks %q", event, tc.words))
		o.run(0, "explain node "+node).says(tc.words)
	}
	o.run(0, "explain node gpu-0").says(crash+", 7 restarts", "kubectl logs -n default driver-gpu-0 -c main --previous")
	o.run(0, "explain node gpu-2").says("kubectl describe pod -n default driver-gpu-2")
	o.run(0, "nodes").says("pod driver-gpu-0 " + crash)
	o.run(0, "status").says("2 held: check driver: the pod "+crash+" on gpu-0, gpu-1", "2 more causes").omits("driver-gpu")
	o.Create(testcluster.NewPod("default", "trainer", "", nil))
	causes := decode[explain.PodReport](o.run(0, "explain pod trainer -o json")).Causes
	equal(o.T, "the nodes of the first of the causes", []string{"gpu-0", "gpu-1"}, causes[0].Nodes)
	equal(o.T, "causes", 5, len(causes))

	selector := v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{"critical": "gpu"}}
	o.Update(rule, func() {
		rule.Spec.Checks = []v1alpha1.Check{{Name: "all", DaemonSets: &v1alpha1.DaemonSetsCheck{Selector: selector}}}
	})
	o.awaitReason(rule.Name, "gpu-0", "no Ready pod of DaemonSet default/driver; pod driver-gpu-0 "+crash)
	o.run(0, "status").says("2 held: check all: no Ready pod of DaemonSet default/driver; driver: the pod " + crash)
}

func testRestartsWriteNothing(o operator) {
	agent, rule := testcluster.NewDaemonSet("default", "loop", tolerateAll), waitingFor("loop", "loop")
	rule.Spec.Quarantine = &v1alpha1.Quarantine{Failures: 2, Within: metav1.Duration{Duration: time.Hour}}
	o.Create(agent)
	pod := testcluster.NewDaemonPod(agent, "loop")
	o.CreateInService(harness.NewNode("loop", "loop"))
	o.Create(pod)
	o.Must(o.SetPodReady(o.T.Context(), pod.Namespace, pod.Name, corev1.ConditionTrue))
	o.Create(rule)
	o.AwaitCondition(rule.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, v1alpha1.ReasonEnforced)
	o.setPodStatus(pod, corev1.PodRunning, crashLoop(1)[2])
	o.awaitReason(rule.Name, "loop", "CrashLoopBackOff")
	o.AwaitHeld("loop", rule)

	versions := func() string { return o.Node("loop").ResourceVersion + " " + o.Rule(rule.Name).ResourceVersion }
	before := versions()
	for restarts := int32(2); restarts < 6; restarts++ {
		for _, container := range crashLoop(restarts) {
			o.setPodStatus(pod, corev1.PodRunning, container)
			o.Consistently("neither the node nor the rule is written", 250*time.Millisecond, func() error {
				return harness.Want(versions() == before, "the rule has status %+v", o.Rule(rule.Name).Status)
			})
		}
	}
	o.run(0, "explain node loop").says("5 restarts").omits("quarantine")
	// The loop was one failure, so the node is released when it ends.
	o.Must(o.SetPodReady(o.T.Context(), pod.Namespace, pod.Name, corev1.ConditionTrue))
	o.AwaitReleased("loop", rule)
}
