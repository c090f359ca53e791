package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

// Tolerates says whether a pod with these tolerations can start on a node with the taint.
func Tolerates(tolerations []corev1.Toleration, taint corev1.Taint) bool {
	return taint.Effect == corev1.TaintEffectPreferNoSchedule ||
		corev1helpers.TolerationsTolerateTaint(logr.Discard(), tolerations, &taint, true)
}

// Lasting says that a taint is most likely a pool's own. Those of rules, of Kubernetes, of autoscalers and of agents
// that are starting come and go.
func Lasting(taint corev1.Taint) bool {
	passingPrefixes := []string{
		"node.kubernetes.io/", "karpenter.sh/", "remediation.medik8s.io/", "ToBeDeletedByClusterAutoscaler",
		"ignore-taint.cluster-autoscaler.kubernetes.io/",
	}
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) }
	starting := strings.HasSuffix(taint.Key, "not-ready") || strings.HasSuffix(taint.Key, "/uninitialized")
	return !record.IDOf(taint).Permitted() && !starting && !slices.ContainsFunc(passingPrefixes, hasPrefix)
}

// tolerates knows the tolerations that the DaemonSet controller adds to every pod.
func (d *daemonSet) tolerates(taint corev1.Taint) bool {
	if Tolerates(d.tolerations, taint) {
		return true
	}
	switch taint.Key {
	case corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable:
		return taint.Effect == corev1.TaintEffectNoExecute
	case corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure,
		corev1.TaintNodeUnschedulable:
		return taint.Effect == corev1.TaintEffectNoSchedule
	case corev1.TaintNodeNetworkUnavailable:
		return taint.Effect == corev1.TaintEffectNoSchedule && d.hostNetwork
	}
	return false
}

// lockedOut says which lasting taint keeps the DaemonSet's pod off a node, or is nil.
func (d *daemonSet) lockedOut(node *corev1.Node) *gate.Problem {
	for _, taint := range node.Spec.Taints {
		if Lasting(taint) && !d.tolerates(taint) {
			return d.notTolerated(record.IDOf(taint))
		}
	}
	return nil
}

func (d *daemonSet) notTolerated(taint record.TaintID) *gate.Problem {
	return &gate.Problem{
		Reason: v1alpha1.ReasonTaintNotTolerated,
		Cause:  fmt.Sprintf("DaemonSet %s does not tolerate the taint %s", d.name, taint),
		Fix:    "add " + taint.Toleration() + " to its tolerations",
	}
}
