package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/text"
)

const (
	outputLimit = 200
	detailLimit = 300
	// HaltDeadline is the activeDeadlineSeconds that has the kubelet end a pod and leave its logs.
	HaltDeadline = 1
)

// TestPod is what is kept of a test's pod.
type TestPod struct {
	gate.TestPod
	Namespace string
	UID       types.UID
	// Node and NodeUID are of the node that the pod is to test.
	Node    string
	NodeUID types.UID
	Rule    types.UID
	Check   string
	// Ended says that no container runs or will, and Halted that the kubelet has been told to end them.
	Ended, Halted bool
	// Removable says that the pod is being deleted, and waits for no kubelet.
	Removable bool
}

// NewTestPod returns the pod of a run that is to start.
func NewTestPod(run *gate.TestRun, node string, nodeUID types.UID) *corev1.Pod {
	template := run.Template.DeepCopy()
	pod := &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: run.Spec.Namespace, Name: run.Pod, Labels: template.Labels, Annotations: template.Annotations,
		// As the controller, so that no ReplicaSet adopts the pod, and no autoscaler looks for another node for it.
		OwnerReferences: []metav1.OwnerReference{
			{APIVersion: "v1", Kind: "Node", Name: node, UID: nodeUID, Controller: new(true)},
		},
	}}
	metav1.SetMetaDataLabel(&pod.ObjectMeta, v1alpha1.TestRuleLabel, string(run.Rule.UID))
	metav1.SetMetaDataLabel(&pod.ObjectMeta, v1alpha1.TestCheckLabel, run.Check)
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	pod.Spec.Tolerations = append(pod.Spec.Tolerations, run.Tolerations...)
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			containers[i].TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
		}
	}
	pinToNode(&pod.Spec, node)
	return pod
}

// pinToNode leaves the binding to the scheduler, which alone allocates DRA claims. Terms are alternatives, so
// each one must name the node.
func pinToNode(spec *corev1.PodSpec, node string) {
	spec.NodeName = ""
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	spec.Affinity.NodeAffinity = cmp.Or(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	required := cmp.Or(spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution, &corev1.NodeSelector{})
	if len(required.NodeSelectorTerms) == 0 {
		required.NodeSelectorTerms = make([]corev1.NodeSelectorTerm, 1)
	}
	for i := range required.NodeSelectorTerms {
		term := &required.NodeSelectorTerms[i]
		term.MatchFields = append(term.MatchFields, corev1.NodeSelectorRequirement{
			Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node},
		})
	}
	spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = required
}

// ReadTestPod reduces a pod that NewTestPod made. It returns nil for any other.
func ReadTestPod(source *corev1.Pod) *TestPod {
	owner := metav1.GetControllerOfNoCopy(source)
	if owner == nil || owner.APIVersion != "v1" || owner.Kind != "Node" {
		return nil
	}
	pod := &TestPod{
		TestPod:   gate.TestPod{Name: source.Name, Created: source.CreationTimestamp.Time},
		Namespace: source.Namespace, UID: source.UID, Node: owner.Name, NodeUID: owner.UID,
		Rule: types.UID(source.Labels[v1alpha1.TestRuleLabel]), Check: source.Labels[v1alpha1.TestCheckLabel],
		Ended:  source.Status.Phase == corev1.PodSucceeded || source.Status.Phase == corev1.PodFailed,
		Halted: source.Spec.ActiveDeadlineSeconds != nil && *source.Spec.ActiveDeadlineSeconds <= HaltDeadline,
	}
	pod.Removable = ptr.Equal(source.DeletionGracePeriodSeconds, new(int64(0)))
	containers := slices.Concat(source.Status.InitContainerStatuses, source.Status.ContainerStatuses)
	pod.Started = slices.ContainsFunc(containers, hasRun) || len(containers) == 0 && phaseHasRun(source.Status.Phase)
	if pod.Ended {
		pod.Took = runTime(containers)
	}
	pod.readPhase(source, containers)
	pod.Detail = text.Plain(pod.Detail, detailLimit)
	return pod
}

func (p *TestPod) readPhase(source *corev1.Pod, containers []corev1.ContainerStatus) {
	elsewhere := source.Spec.NodeName != p.Node && (source.Spec.NodeName != "" || p.Started)
	switch {
	case source.DeletionTimestamp != nil:
		p.Phase = gate.TestPodDeleted
	case elsewhere:
		p.Phase, p.Started = gate.TestPodAborted, false
		p.Detail = fmt.Sprintf("a scheduler or a webhook bound it to node %q", source.Spec.NodeName)
	case source.Status.Phase == corev1.PodSucceeded && !cutShort(source):
		p.Phase = gate.TestPodSucceeded
	case p.Ended:
		p.readFailure(source, containers)
	case p.Started:
		p.Phase, p.Detail = gate.TestPodRunning, blockedContainer(containers)
	default:
		p.Phase, p.Detail = gate.TestPodPending, blockedContainer(containers)
		if scheduled := podCondition(source, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
			p.Unscheduled, p.Detail = true, "it cannot be scheduled: "+cmp.Or(scheduled.Message, scheduled.Reason)
		}
	}
}

// cutShort says that the pod was told to stop. A test that traps SIGTERM may then exit with 0, and prove nothing.
func cutShort(pod *corev1.Pod) bool {
	return evicted(pod) || pod.Status.Reason == "Terminated" || pod.Status.Reason == "DeadlineExceeded"
}

func evicted(pod *corev1.Pod) bool {
	return podCondition(pod, corev1.DisruptionTarget).Status == corev1.ConditionTrue ||
		pod.Status.Reason == "Evicted" || pod.Status.Reason == "Preempting"
}

// readFailure blames the node only for a container that ran and failed by itself.
func (p *TestPod) readFailure(source *corev1.Pod, containers []corev1.ContainerStatus) {
	status := source.Status
	why := strings.Trim(status.Reason+": "+status.Message, ": ")
	disruption := podCondition(source, corev1.DisruptionTarget)
	name, exit := firstFailure(source, containers)
	p.Phase, p.Output = gate.TestPodAborted, tail(exit.Message)
	switch {
	case status.Reason == "Terminated": // The node shut down in good order.
		p.Phase = gate.TestPodLost
	case evicted(source):
		p.Detail = "it was evicted: " + cmp.Or(why, disruption.Message, disruption.Reason)
	case neverRan(exit):
		p.Started, p.Detail = false, fmt.Sprintf("container %q could not start: %s", name, exit.Message)
	case !p.Started && status.Reason != "":
		p.Detail = "the kubelet did not run it: " + why
	case status.Reason == "DeadlineExceeded" && blockedContainer(containers) != "":
		p.Started, p.Detail = false, blockedContainer(containers)
	case status.Reason == "DeadlineExceeded":
		p.Phase, p.Detail = gate.TestPodFailed, "it ran past its activeDeadlineSeconds"
	case lost(exit):
		p.Phase = gate.TestPodLost
	case name == "":
		p.Phase, p.Detail = gate.TestPodFailed, cmp.Or(why, "the pod failed")
	default:
		p.Phase, p.Detail = gate.TestPodFailed, describeExit(name, exit)
	}
}

func describeExit(container string, exit corev1.ContainerStateTerminated) string {
	description := fmt.Sprintf("container %q exited with %d", container, exit.ExitCode)
	if exit.Reason != "" && exit.Reason != "Error" {
		description += " (" + exit.Reason + ")"
	}
	return description
}

// firstFailure leaves sidecars out: they are killed when the test ends, and do not decide the pod's phase.
func firstFailure(pod *corev1.Pod, containers []corev1.ContainerStatus) (string, corev1.ContainerStateTerminated) {
	for _, status := range containers {
		sidecar := slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool {
			return c.Name == status.Name && c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
		})
		if exit := status.State.Terminated; exit != nil && exit.ExitCode != 0 && !sidecar {
			return status.Name, *exit
		}
	}
	return "", corev1.ContainerStateTerminated{}
}

// neverRan is a container that the runtime could not start, as with a command that is not in the image.
func neverRan(exit corev1.ContainerStateTerminated) bool {
	return exit.Reason == "StartError" || exit.Reason == "ContainerCannotRun"
}

// lost is a container that the runtime or the kubelet no longer knows. The pod may say so before the node
// shows its new boot ID.
func lost(exit corev1.ContainerStateTerminated) bool {
	return exit.Reason == "Unknown" || exit.Reason == "ContainerStatusUnknown"
}

func hasRun(status corev1.ContainerStatus) bool {
	exit := status.State.Terminated
	if exit == nil {
		return status.State.Running != nil
	}
	// The kubelet also gives up as lost the containers of a pod that it ends while they wait.
	return !neverRan(*exit) && (!lost(*exit) || !exit.StartedAt.IsZero())
}

func phaseHasRun(phase corev1.PodPhase) bool {
	return phase == corev1.PodRunning || phase == corev1.PodSucceeded
}

func runTime(containers []corev1.ContainerStatus) time.Duration {
	var first, last time.Time
	for _, status := range containers {
		exit := status.State.Terminated
		if exit == nil || exit.StartedAt.Unix() <= 0 {
			continue
		}
		if first.IsZero() || exit.StartedAt.Time.Before(first) {
			first = exit.StartedAt.Time
		}
		if exit.FinishedAt.After(last) {
			last = exit.FinishedAt.Time
		}
	}
	return max(0, last.Sub(first))
}

// blockedContainer describes a container that waits for more than its turn, as for an image that cannot be pulled.
func blockedContainer(containers []corev1.ContainerStatus) string {
	for _, status := range containers {
		waiting := status.State.Waiting
		if waiting == nil || slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, waiting.Reason) {
			continue
		}
		if waiting.Reason == "ErrImagePull" || waiting.Reason == "ImagePullBackOff" {
			return fmt.Sprintf("container %q cannot pull image %s: %s", status.Name, status.Image, waiting.Message)
		}
		return fmt.Sprintf("container %q cannot start (%s): %s", status.Name, waiting.Reason, waiting.Message)
	}
	return ""
}

func podCondition(pod *corev1.Pod, conditionType corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == conditionType {
			return condition
		}
	}
	return corev1.PodCondition{}
}

// tail returns the end of a test's output, which is where it says what went wrong, as one line of plain text.
func tail(output string) string {
	line := strings.Join(strings.Fields(text.Plain(output, 3*len(output))), " ")
	return text.PlainEnd(line, outputLimit)
}
