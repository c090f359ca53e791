// Package work says which pods are a node's work, and so whether the node is idle.
package work

import (
	"fmt"
	"slices"
	"strings"
	"unique"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// namedPods is how many pods a description names.
const namedPods = 3

// Pod is what is kept of a pod that may be work. There is one for nearly every pod of the cluster, so it is small.
type Pod struct {
	// Name is namespace/name.
	Name string
	node unique.Handle[string]
	// tolerations is set for a Deployment's pod that uses no device, if it may tolerate a rule's taint.
	tolerations *[]corev1.Toleration
	usesDevice  bool
}

// Of returns nil for a pod that is work under no rule.
func Of(source *corev1.Pod) *Pod {
	ended := source.Status.Phase == corev1.PodSucceeded || source.Status.Phase == corev1.PodFailed
	_, mirror := source.Annotations[corev1.MirrorPodAnnotationKey]
	_, labelledAsTest := source.Labels[v1alpha1.TestRuleLabel]
	owner := controllerKind(source)
	if source.Spec.NodeName == "" || ended || mirror || owner == "DaemonSet" || owner == "Node" && labelledAsTest {
		return nil
	}
	pod := &Pod{
		Name: source.Namespace + "/" + source.Name, node: unique.Make(source.Spec.NodeName),
		usesDevice: usesDevice(&source.Spec),
	}
	_, fromDeployment := source.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	if owner != "ReplicaSet" || !fromDeployment || pod.usesDevice {
		return pod
	}
	forOtherTaint := func(t corev1.Toleration) bool { return t.Key != "" && !record.TaintID{Key: t.Key}.Permitted() }
	if tolerations := slices.DeleteFunc(slices.Clone(source.Spec.Tolerations), forOtherTaint); len(tolerations) > 0 {
		pod.tolerations = &tolerations
	}
	return pod
}

// Node returns the name of the pod's node.
func (p *Pod) Node() string { return p.node.Value() }

func controllerKind(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.Kind
	}
	return ""
}

// IsDevice says that a resource is an extended one. Those of Kubernetes itself have no domain.
func IsDevice(resource corev1.ResourceName) bool { return strings.Contains(string(resource), "/") }

// usesDevice reads limits, as an extended resource cannot be requested without one.
func usesDevice(spec *corev1.PodSpec) bool {
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		for resource, amount := range container.Resources.Limits {
			if IsDevice(resource) && !amount.IsZero() {
				return true
			}
		}
	}
	return len(spec.ResourceClaims) > 0
}

func (p *Pod) keepsBusy(waitFor v1alpha1.WaitFor, taint *corev1.Taint) bool {
	switch waitFor {
	case v1alpha1.WaitForNothing:
		return false
	case v1alpha1.WaitForFreeDevices:
		return p.usesDevice
	}
	return p.tolerations == nil || !corev1helpers.TolerationsTolerateTaint(logr.Discard(), *p.tolerations, taint, true)
}

// Describe names those of a node's pods that keep it from being idle under a rule. It is empty for an idle node.
func Describe(pods []*Pod, waitFor v1alpha1.WaitFor, rule *gate.Rule) string {
	var names []string
	taint := rule.NodeTaint()
	for _, pod := range pods {
		if pod.keepsBusy(waitFor, &taint) {
			names = append(names, pod.Name)
		}
	}
	slices.Sort(names)
	switch {
	case len(names) == 0:
		return ""
	case len(names) == 1:
		return "pod " + names[0]
	case len(names) > namedPods:
		return fmt.Sprintf("pods %s and more", strings.Join(names[:namedPods], ", "))
	}
	return "pods " + strings.Join(names, ", ")
}
