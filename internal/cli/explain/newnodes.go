package explain

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/nodestate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/screen"
)

const (
	karpenter         = "Karpenter"
	clusterAutoscaler = "Cluster Autoscaler"
)

// NewNode is a joining node that the pod may use once it is released.
type NewNode struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	// StartedBy names the autoscaler, if it is known.
	StartedBy string `json:"startedBy,omitempty"`
}

// startUpTaints go by themselves while a node starts.
var startUpTaints = []string{
	corev1.TaintNodeNotReady, corev1.TaintNodeNetworkUnavailable, "node.cloudprovider.kubernetes.io/uninitialized",
}

func (r *PodReport) noteIfNew(node *corev1.Node, state *nodestate.Node, against []corev1.Taint) {
	joining := slices.ContainsFunc(state.Rules, func(rule nodestate.Rule) bool {
		return rule.Held && rule.Verdict != nil && rule.Verdict.Phase.NeverPassed()
	})
	stays := func(taint corev1.Taint) bool {
		return len(state.Holders(taint)) == 0 && !slices.Contains(startUpTaints, taint.Key)
	}
	held := func(taint corev1.Taint) bool { return len(state.Holders(taint)) > 0 }
	if !joining || node.DeletionTimestamp != nil || slices.ContainsFunc(against, stays) || !slices.ContainsFunc(against, held) {
		return
	}
	found := NewNode{Name: node.Name, Created: node.CreationTimestamp.Time}
	if node.Labels["karpenter.sh/nodepool"] != "" {
		found.StartedBy = karpenter
	}
	r.NewNodes = append(r.NewNodes, found)
}

// findScaleUp goes by the pod's events, because Cluster Autoscaler leaves no mark on a node that it starts.
func (r *PodReport) findScaleUp(ctx context.Context, client *cluster.Client, pod *corev1.Pod) {
	mayBeForPod := func(node NewNode) bool {
		return node.StartedBy == "" && !node.Created.Before(pod.CreationTimestamp.Time)
	}
	if !slices.ContainsFunc(r.NewNodes, mayBeForPod) {
		return
	}
	selector := fields.Set{"involvedObject.uid": string(pod.UID), "reason": "TriggeredScaleUp"}
	events, err := client.CoreV1().Events(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
	if err != nil {
		r.Miss("could not see whether Cluster Autoscaler has started a node for the pod: %v", err)
		return
	}
	for i, node := range r.NewNodes {
		if len(events.Items) > 0 && mayBeForPod(node) {
			r.NewNodes[i].StartedBy = clusterAutoscaler
		}
	}
}

func (r *PodReport) renderNewNodes(page *screen.Page) {
	byStarter := map[string][]string{}
	for _, node := range r.NewNodes {
		byStarter[node.StartedBy] = append(byStarter[node.StartedBy], node.Name)
	}
	for _, autoscaler := range []string{karpenter, clusterAutoscaler} {
		if names := byStarter[autoscaler]; len(names) > 0 {
			page.Text(0, "%s has already started %s, still held: %s. "+
				"While it waits for new nodes it might not start others, so fix the cause below.",
				autoscaler, screen.Count(len(names), "node"), page.List(names))
		}
	}
	if names := byStarter[""]; len(names) > 0 {
		page.Text(0, "The cluster has %s, still held: %s.", screen.Count(len(names), "new node"), page.List(names))
	}
}
