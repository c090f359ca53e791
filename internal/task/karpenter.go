package task

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	resourcehelpers "k8s.io/component-helpers/resource"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/work"
)

// NodeClaims are Karpenter's machines.
var NodeClaims = schema.GroupResource{Group: "karpenter.sh", Resource: "nodeclaims"}

// RefusedShare is the part of a new node's CPU or memory above which a test is not run under Karpenter.
const RefusedShare = 0.5

// ClaimOf returns the NodeClaim that owns a node, or nil.
func ClaimOf(node *corev1.Node) *metav1.OwnerReference {
	for i, owner := range node.OwnerReferences {
		if owner.Kind == "NodeClaim" && schema.FromAPIVersionAndKind(owner.APIVersion, "").Group == NodeClaims.Group {
			return &node.OwnerReferences[i]
		}
	}
	return nil
}

// LaunchedByKarpenter goes by the label too, as the owner comes only when Karpenter has seen the node.
func LaunchedByKarpenter(node *corev1.Node) bool {
	return node.Labels["karpenter.sh/nodepool"] != "" || ClaimOf(node) != nil
}

// refusedUnderKarpenter keeps a test from buying machines. Karpenter plans the Pending pods onto a node that is not
// initialized yet. If the test's pod takes their room it launches another node, which is tested too, and so on.
func refusedUnderKarpenter(check v1alpha1.Check, template *Template, node *corev1.Node) *gate.Problem {
	if !LaunchedByKarpenter(node) || node.Labels["karpenter.sh/initialized"] == "true" {
		return nil
	}
	return Crowding(check, &template.Spec, []*corev1.Node{node}, RefusedShare)
}

// Crowding describes a template's requests for devices, and those for more than a share of some node. It is nil if
// there are none.
func Crowding(check v1alpha1.Check, template *corev1.PodSpec, nodes []*corev1.Node, share float64) *gate.Problem {
	requests := podRequests(template)
	var crowding []string
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		amount := requests[name]
		large := slices.ContainsFunc(nodes, func(node *corev1.Node) bool {
			room, known := node.Status.Allocatable[name]
			return known && amount.AsApproximateFloat64() > share*room.AsApproximateFloat64()
		})
		if !amount.IsZero() && (work.IsDevice(name) || large) {
			crowding = append(crowding, fmt.Sprintf("%s %s", amount.String(), name))
		}
	}
	if len(crowding) == 0 {
		return nil
	}
	return &gate.Problem{
		Reason: v1alpha1.ReasonTestPodRefused, Check: check.Name,
		Cause: "PodTemplate " + check.Test.Template() + " requests " + strings.Join(crowding, " and ") +
			", which Karpenter counts against a new node, so it may keep launching nodes for the Pending pods",
		Fix: "request no device and little CPU and memory, as the recipe gpu-burn-in does",
	}
}

// podRequests takes a limit for a missing request, as the API server does for a pod but not for a template.
func podRequests(template *corev1.PodSpec) corev1.ResourceList {
	pod := &corev1.Pod{Spec: *template.DeepCopy()}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			resources, requests := &containers[i].Resources, corev1.ResourceList{}
			maps.Copy(requests, resources.Limits)
			maps.Copy(requests, resources.Requests)
			resources.Requests = requests
		}
	}
	return resourcehelpers.PodRequests(pod, resourcehelpers.PodResourcesOptions{})
}
