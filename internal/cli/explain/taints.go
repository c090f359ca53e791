package explain

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/record"
)

const (
	controlPlaneTaint    = "node-role.kubernetes.io/control-plane"
	karpenterDrainTaint  = "karpenter.sh/disrupted"
	autoscalerDrainTaint = "ToBeDeletedByClusterAutoscaler"
)

var wellKnown = map[string]string{
	corev1.TaintNodeNotReady: "the kubelet reports that the node is not Ready; " +
		"often the network plugin has not started",
	corev1.TaintNodeUnreachable: "the kubelet has stopped reporting: the node is off, or cannot reach the API server",

	corev1.TaintNodeUnschedulable:      "the node is cordoned; 'kubectl uncordon' ends that",
	corev1.TaintNodeMemoryPressure:     "the node is short of memory",
	corev1.TaintNodeDiskPressure:       "the node is short of disk space or inodes",
	corev1.TaintNodePIDPressure:        "the node is short of process IDs",
	corev1.TaintNodeNetworkUnavailable: "the node's routes or pod network are not set up",
	corev1.TaintNodeOutOfService:       "someone marked the node as shut down, so that its pods and volumes can move",

	"node.cloudprovider.kubernetes.io/uninitialized": "the cloud controller manager has not set the node up yet",
	"node.cloudprovider.kubernetes.io/shutdown":      "the cloud provider reports that the machine is shut down",
	karpenterDrainTaint:                              "Karpenter is draining the node",
	autoscalerDrainTaint:                             "Cluster Autoscaler is draining the node",
	controlPlaneTaint:                                "the node is kept for the control plane",
}

// meaningOf says what a taint is that no rule is known to hold.
func meaningOf(node *corev1.Node, taint corev1.Taint, rulesHidden bool) string {
	id := record.IDOf(taint)
	switch {
	case wellKnown[taint.Key] != "":
		return wellKnown[taint.Key]
	case marks.WhyTakenOut(&corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{taint}}}) != "":
		return "the node is being rebooted or remediated, and whoever does that removes the taint"
	case !id.Permitted():
		return "set by someone else; no rule can remove it"
	case !rulesHidden:
		return "no rule selects the node for this taint, so nothing will remove it: " +
			"check the node's labels against the rule's nodeSelector, or remove the taint"
	}
	recorded, _ := record.Read(node) // One that cannot be read names no owner.
	owner := ""
	for key, entry := range recorded.Rules {
		if entry.Taint == id {
			owner = max(owner, key.Name())
		}
	}
	if owner == "" {
		return "a readiness taint, whose rule could not be read"
	}
	return "it belongs to rule " + owner + ", which could not be read"
}
