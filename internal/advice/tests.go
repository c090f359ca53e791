package advice

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/task"
)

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
		id := record.IDOf(*taint)
		warn("does not tolerate the taint "+id.String()+", which all of the rule's nodes have",
			"add "+id.Toleration()+" to its tolerations")
	}
	if spec.Test.Pair != nil && len(template.ResourceClaims) > 0 {
		warn("has resource claims, for which the scheduler preempts no pod, so no node in service serves as a partner",
			"use a template without claims, unless nodes join at least three at a time")
	}
	if pair := spec.Test.Pair; pair != nil && pair.IfAlone != v1alpha1.IfAloneSkip && pool.underKarpenter() {
		warn("runs in pairs, and Karpenter launches no node to be a partner, so one that comes alone may stay held",
			"set pair.ifAlone: Skip")
	}
	if crowding := pool.crowding(spec, template, largeShare); crowding != nil && TestBlocker(spec, template, pool) == nil {
		warnings = append(warnings, *crowding)
	}
	return warnings
}

// TestBlocker says why the controller would refuse to start a test on the pool's new nodes, or is nil.
func TestBlocker(spec v1alpha1.Check, template *corev1.PodSpec, pool Pool) *gate.Problem {
	return pool.crowding(spec, template, task.RefusedShare)
}

// underKarpenter goes by the cluster for a pool that is scaled to zero.
func (p Pool) underKarpenter() bool {
	return slices.ContainsFunc(p.Nodes, task.LaunchedByKarpenter) || len(p.Nodes) == 0 && p.Karpenter
}

func (p Pool) crowding(spec v1alpha1.Check, template *corev1.PodSpec, share float64) *gate.Problem {
	if p.underKarpenter() {
		return task.Crowding(spec, template, p.Nodes, share)
	}
	return nil
}

// barringTaint returns a pool's own taint that keeps the pod off every node.
func barringTaint(template *corev1.PodSpec, nodes []*corev1.Node) *corev1.Taint {
	if len(nodes) == 0 {
		return nil
	}
	for _, taint := range nodes[0].Spec.Taints {
		id := record.IDOf(taint)
		everywhere := !slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return !id.In(node.Spec.Taints) })
		if check.Lasting(taint) && everywhere && !check.Tolerates(template.Tolerations, taint) {
			return &taint
		}
	}
	return nil
}
