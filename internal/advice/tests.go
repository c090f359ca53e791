package advice

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelpers "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

const karpenterPoolLabel = "karpenter.sh/nodepool"

// largeShare is the part of a node's CPU or memory above which a test is likely to crowd out a waiting pod.
const largeShare = 0.1

// Pool is the nodes that a rule selects today.
type Pool struct {
	Nodes []*corev1.Node
	// Karpenter says that the cluster has it installed.
	Karpenter bool
}

// TestWarnings lists what is doubtful about a test's template on a pool.
func TestWarnings(spec v1alpha1.Check, template *corev1.PodSpec, pool Pool) []gate.Problem {
	var warnings []gate.Problem
	name := "PodTemplate " + spec.Test.Namespace + "/" + spec.Test.PodTemplate
	warn := func(cause, fix string) {
		warnings = append(warnings, gate.Problem{Check: spec.Name, Cause: name + " " + cause, Fix: fix})
	}
	affinity := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *template})
	matches := func(node *corev1.Node) bool {
		matches, _ := affinity.Match(node) // The scheduler too matches no node with an affinity that does not parse.
		return matches
	}
	if len(pool.Nodes) > 0 && !slices.ContainsFunc(pool.Nodes, matches) {
		warn("has a node selector or affinity that matches none of the rule's nodes, so its pod cannot be scheduled",
			"remove it, because the controller chooses the pod's node")
	}
	if taint := barringTaint(template, pool.Nodes); taint != nil {
		id := gate.IDOf(*taint)
		warn("does not tolerate the taint "+id.String()+", which all of the rule's nodes have",
			"add "+id.Toleration()+" to its tolerations")
	}
	if crowding := crowdingRequests(template, pool.Nodes); len(crowding) > 0 && pool.usesKarpenter() {
		warn("requests "+strings.Join(crowding, " and ")+", which Karpenter counts against the new node, "+
			"so it may keep launching nodes for the Pending pods",
			"request no device and little CPU and memory, as the recipe gpu-burn-in does")
	}
	return warnings
}

// usesKarpenter goes by the cluster for a pool that is scaled to zero.
func (p Pool) usesKarpenter() bool {
	launched := func(node *corev1.Node) bool { return node.Labels[karpenterPoolLabel] != "" }
	return slices.ContainsFunc(p.Nodes, launched) || len(p.Nodes) == 0 && p.Karpenter
}

// barringTaint returns a pool's own taint that keeps the pod off every node.
func barringTaint(template *corev1.PodSpec, nodes []*corev1.Node) *corev1.Taint {
	if len(nodes) == 0 {
		return nil
	}
	for _, taint := range nodes[0].Spec.Taints {
		id := gate.IDOf(taint)
		everywhere := !slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return !id.In(node.Spec.Taints) })
		if check.Lasting(taint) && everywhere && !check.Tolerates(template.Tolerations, taint) {
			return &taint
		}
	}
	return nil
}

// crowdingRequests describes the requests for devices, and those for a large share of some node.
func crowdingRequests(template *corev1.PodSpec, nodes []*corev1.Node) []string {
	requests := podRequests(template)
	var crowding []string
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		amount := requests[name]
		device := strings.Contains(string(name), "/")
		large := slices.ContainsFunc(nodes, func(node *corev1.Node) bool {
			room, known := node.Status.Allocatable[name]
			return known && amount.AsApproximateFloat64() > largeShare*room.AsApproximateFloat64()
		})
		if !amount.IsZero() && (device || large) {
			crowding = append(crowding, fmt.Sprintf("%s %s", amount.String(), name))
		}
	}
	return crowding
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
