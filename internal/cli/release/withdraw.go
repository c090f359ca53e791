package release

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodereadinesscontroller/node-readiness-controller/api/v1alpha1"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/check"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/cli/cluster"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/gate"
	"github.com/nodereadinesscontroller/node-readiness-controller/internal/marks"
)

// withdraw cancels the requests of a node that may now take pods. It comes after the bypass, or a running controller
// would ask again.
func (b *request) withdraw(ctx context.Context, client *cluster.Client, written *cluster.Written, node *Node) {
	if !written.Stored() || len(marks.Requests(written.Node)) == 0 {
		return
	}
	var err error
	if node.Canceled, err = client.Withdraw(ctx, node.Name, b.unbacked); err != nil {
		node.Error = strings.TrimPrefix(node.Error+"; "+err.Error(), "; ")
	}
}

// unbacked returns the requests on a node that no rule stands behind.
func (b *request) unbacked(node *corev1.Node) []v1alpha1.TaskAction {
	plan := gate.Decide(node, b.rules, gate.Facts{Observer: check.NodeOnly{}}, b.now)
	return slices.DeleteFunc(marks.Requests(node), func(action v1alpha1.TaskAction) bool {
		return slices.ContainsFunc(plan.Verdicts, func(v gate.Verdict) bool { return v.Rule.Enforcing() && v.Accepts(action) })
	})
}

// hasRequest says that a named rule selects a node with a request, as after a release that could not cancel it.
func (b *request) hasRequest(node *corev1.Node) bool {
	return len(marks.Requests(node)) > 0 && slices.ContainsFunc(b.named, func(rule *gate.Rule) bool { return rule.Selects(node) })
}
