// Package work says which pods are a node's work, and so whether the node is idle.
package work

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/intern"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// namedPods is how many pods a description names.
const namedPods = 3

// Pod is a pod that may be work.
type Pod struct {
	// Name is namespace/name.
	Name, Node string
	*Traits
}

// Traits is all that decides under which rules a pod is work. Pods that are alike share one, so it never changes.
type Traits struct {
	usesDevice bool
	// tolerations is set for a Deployment's pod that uses no device, if it may tolerate a rule's taint.
	tolerations []corev1.Toleration
}

var (
	plain, withDevice = &Traits{}, &Traits{usesDevice: true}
	tolerant          intern.Table[*Traits]
)

// Of returns nil for a pod that is work under no rule.
func Of(source *corev1.Pod) *Pod {
	traits := TraitsOf(source)
	if traits == nil {
		return nil
	}
	return &Pod{Name: source.Namespace + "/" + source.Name, Node: source.Spec.NodeName, Traits: traits}
}

// TraitsOf returns nil for a pod that is work under no rule.
func TraitsOf(source *corev1.Pod) *Traits {
	ended := source.Status.Phase == corev1.PodSucceeded || source.Status.Phase == corev1.PodFailed
	_, mirror := source.Annotations[corev1.MirrorPodAnnotationKey]
	_, labelledAsTest := source.Labels[v1alpha1.TestRuleLabel]
	_, fromDeployment := source.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	switch owner := controllerKind(source); {
	case source.Spec.NodeName == "" || ended || mirror || owner == "DaemonSet" || owner == "Node" && labelledAsTest:
		return nil
	case usesDevice(&source.Spec):
		return withDevice
	case owner == "ReplicaSet" && fromDeployment:
		return tolerating(source.Spec.Tolerations)
	}
	return plain
}

func tolerating(all []corev1.Toleration) *Traits {
	var kept []corev1.Toleration
	var key []byte
	for _, t := range all {
		if t.Key == "" || (record.TaintID{Key: t.Key}).Permitted() {
			t.TolerationSeconds = nil
			kept = append(kept, t)
			key = fmt.Appendf(key, "%q%q%q%q", t.Key, t.Operator, t.Value, t.Effect)
		}
	}
	if len(kept) == 0 {
		return plain
	}
	return tolerant.Share(string(key), &Traits{tolerations: kept})
}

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

func (t *Traits) keepsBusy(waitFor v1alpha1.WaitFor, taint *corev1.Taint) bool {
	switch waitFor {
	case v1alpha1.WaitForNothing:
		return false
	case v1alpha1.WaitForFreeDevices:
		return t.usesDevice
	}
	return !corev1helpers.TolerationsTolerateTaint(logr.Discard(), t.tolerations, taint, true)
}

// covers says that these traits make a pod work wherever the others do.
func (t *Traits) covers(other *Traits) bool {
	return t == other || t.usesDevice || len(t.tolerations) == 0 && !other.usesDevice
}

// Hidden says that under every rule, Describe gives the same for a node's pods with this one as without it.
func (p *Pod) Hidden(pods []*Pod) bool {
	others, earlier := 0, 0
	for _, other := range pods {
		if other.Name == p.Name || !other.covers(p.Traits) {
			continue
		}
		others++
		if other.Name < p.Name {
			earlier++
		}
	}
	return earlier >= namedPods && others > namedPods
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
