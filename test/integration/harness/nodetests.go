package harness

import (
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/test/testcluster"
)

// NewTestRule returns a continuous rule whose one check, burn-in, runs the PodTemplate of the rule's name on the
// pool of that name. It has one attempt.
func NewTestRule(name string) *Rule {
	rule := NewRule(name, name)
	test := &v1alpha1.TestCheck{Namespace: testcluster.TestNamespace, PodTemplate: name, Retries: new(int32(0))}
	rule.Spec.Conditions, rule.Spec.Checks = nil, []v1alpha1.Check{{Name: "burn-in", Test: test}}
	return rule
}

// TestPods lists the test pods that a node owns, or with no name those of all nodes.
func (e *Env) TestPods(node string) []corev1.Pod {
	e.T.Helper()
	pods, err := e.Clientset.CoreV1().Pods("").List(e.T.Context(),
		metav1.ListOptions{LabelSelector: v1alpha1.TestRuleLabel})
	e.Must(err)
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return node != "" && (len(pod.OwnerReferences) == 0 || pod.OwnerReferences[0].Name != node)
	})
}

// AwaitTestPod waits until the scheduler has bound a new test pod to a node, and returns it.
func (e *Env) AwaitTestPod(node string) *corev1.Pod {
	e.T.Helper()
	var found *corev1.Pod
	e.Eventually("a new test pod is on "+node, func() error {
		pods := e.TestPods(node)
		for i, pod := range pods {
			if pod.Spec.NodeName == node && len(pod.Status.ContainerStatuses) == 0 && pod.DeletionTimestamp == nil &&
				pod.Status.Phase == corev1.PodPending {
				found = &pods[i]
			}
		}
		return Want(found != nil, "it has %d test pods, and annotations %v", len(pods), e.Node(node).Annotations)
	})
	return found
}

// EndTest waits for a node's next test pod, and has it exit.
func (e *Env) EndTest(node string, exitCode int32, message string) *corev1.Pod {
	e.T.Helper()
	pod := e.AwaitTestPod(node)
	e.Must(e.EndPod(e.T.Context(), pod, exitCode, message))
	return pod
}

// Entry returns a rule's part of a node's record.
func (e *Env) Entry(node string, rule *Rule) record.Entry {
	e.T.Helper()
	recorded, err := record.Read(e.Node(node))
	e.Must(err)
	return recorded.Rules[record.KeyOf(rule.Name, rule.UID)]
}

// TasksOf lists the tasks of a rule's name with an action, oldest first.
func (e *Env) TasksOf(rule *Rule, action v1alpha1.TaskAction) []v1alpha1.NodeReadinessTask {
	e.T.Helper()
	var list v1alpha1.NodeReadinessTaskList
	e.Must(e.Client.List(e.T.Context(), &list))
	list.Items = slices.DeleteFunc(list.Items, func(t v1alpha1.NodeReadinessTask) bool {
		return t.Spec.Rule != rule.Name || t.Spec.Action != action
	})
	slices.SortStableFunc(list.Items, func(a, b v1alpha1.NodeReadinessTask) int {
		return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
	})
	return list.Items
}

// AwaitTask waits until a task is in a phase.
func (e *Env) AwaitTask(name string, phase v1alpha1.TaskPhase) *v1alpha1.NodeReadinessTask {
	e.T.Helper()
	task := &v1alpha1.NodeReadinessTask{}
	e.Eventually("task "+name+" is "+string(phase), func() error {
		*task = v1alpha1.NodeReadinessTask{}
		err := e.Client.Get(e.T.Context(), client.ObjectKey{Name: name}, task)
		return Want(err == nil && task.Status.Phase == phase, "it has %+v (%v)", task.Status, err)
	})
	return task
}
