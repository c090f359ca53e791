package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
)

// fewNodes is how many nodes have their pods listed one by one, rather than all pods at once.
const fewNodes = 20

// Eviction is a pod that a NoExecute taint would remove.
type Eviction struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Node      string `json:"node"`
	// AfterSeconds is the pod's tolerationSeconds, or 0 for at once.
	AfterSeconds int64 `json:"afterSeconds"`
}

// findLockedOut names the workloads that could run on a selected node, but for the
// taint. With no such node yet, any might.
func (p *planner) findLockedOut(ctx context.Context, planned []*Rule, survey *cluster.Survey) error {
	daemonSets, err := p.client.DaemonSets(ctx)
	if err := p.tolerate(err, "which DaemonSets tolerate the taint"); err != nil {
		return err
	}
	deployments, err := p.client.SystemDeployments(ctx)
	if err := p.tolerate(err, "which Deployments tolerate the taint"); err != nil {
		return err
	}
	for _, rule := range planned {
		unselected := func(d cluster.Decided) bool { return !rule.settled.Selects(d.Node) }
		selected := slices.DeleteFunc(slices.Clone(survey.Nodes), unselected)
		for _, workload := range slices.Concat(daemonSets, deployments) {
			allowed := func(d cluster.Decided) bool { return workload.Allows(d.Node) }
			concerned := len(selected) == 0 || slices.ContainsFunc(selected, allowed)
			if concerned && !check.Tolerates(workload.Template.Spec.Tolerations, rule.settled.NodeTaint()) {
				rule.LockedOut = append(rule.LockedOut, workload)
			}
		}
		rule.findAgents(daemonSets, survey.Problems(rule.settled))
	}
	return nil
}

// findAgents names the DaemonSets that the rule waits for, and warns of those that it locks out.
func (r *Rule) findAgents(daemonSets []*cluster.Workload, problems []gate.Problem) {
	for _, daemonSet := range daemonSets {
		i := slices.IndexFunc(r.settled.Spec.Checks, daemonSet.AwaitedBy)
		if i < 0 {
			continue
		}
		r.WaitsFor = append(r.WaitsFor, daemonSet)
		warned := slices.ContainsFunc(problems, func(p gate.Problem) bool {
			return p.Check == r.settled.Spec.Checks[i].Name && p.Reason == v1alpha1.ReasonTaintNotTolerated
		})
		if !warned && slices.Contains(r.LockedOut, daemonSet) {
			r.Warnings = append(r.Warnings, fmt.Sprintf(
				"the rule waits for %s, which does not tolerate its taint: add %s to its tolerations",
				daemonSet, r.settled.Taint.Toleration()))
		}
	}
}

func (p *planner) findEvictions(ctx context.Context, planned []*Rule) error {
	tainting := map[string][]*Rule{}
	for _, rule := range planned {
		if rule.Nodes != nil && rule.settled.Taint.Effect == corev1.TaintEffectNoExecute {
			atRisk := rule.Nodes.Taint
			waiting := slices.Concat(rule.Nodes.Spare, rule.Nodes.TestAwaitsTurn)
			if rule.EvictionsUncertain = len(atRisk) > 0 && len(waiting) > 0; rule.EvictionsUncertain {
				atRisk = slices.Concat(atRisk, waiting)
			}
			for _, node := range atRisk {
				tainting[node] = append(tainting[node], rule)
			}
		}
	}
	selectors := []string{""}
	if len(tainting) <= fewNodes {
		selectors = nil
		for node := range tainting {
			selectors = append(selectors, "spec.nodeName="+node)
		}
	}
	for _, selector := range selectors {
		options := metav1.ListOptions{FieldSelector: selector}
		err := cluster.Each(ctx, p.client.CoreV1().Pods("").List, options, func(pod *corev1.Pod) {
			for _, rule := range tainting[pod.Spec.NodeName] {
				if after, evicted := eviction(pod, rule.settled.NodeTaint()); evicted {
					rule.Evictions = append(rule.Evictions, Eviction{pod.Namespace, pod.Name, pod.Spec.NodeName, after})
				}
			}
		})
		if err != nil {
			return p.tolerate(fmt.Errorf("list pods: %w", err), "which pods would be evicted")
		}
	}
	for _, rule := range planned {
		slices.SortFunc(rule.Evictions, func(a, b Eviction) int {
			return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
		})
	}
	return nil
}

// eviction goes by the first toleration that matches, as Kubernetes does. It passes
// over pods that lose nothing: those that have ended or are ending, and static pods.
func eviction(pod *corev1.Pod, taint corev1.Taint) (afterSeconds int64, evicted bool) {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	if static || ended || pod.DeletionTimestamp != nil {
		return 0, false
	}
	for i, toleration := range pod.Spec.Tolerations {
		if !check.Tolerates(pod.Spec.Tolerations[i:i+1], taint) {
			continue
		}
		if toleration.TolerationSeconds == nil {
			return 0, false
		}
		return max(0, *toleration.TolerationSeconds), true
	}
	return 0, true
}
